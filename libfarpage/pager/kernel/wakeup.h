#pragma once

#include "base/error.h"

/* An epoll set for a thread to sleep on, with a bell that others ring. Its event has no pointer. */
struct bell {
    int epoll;
    int descriptor;
};

/* It must be closed even if this fails. */
int bell_open(struct bell *bell, struct error *error);
void bell_close(const struct bell *bell);
void bell_ring(const struct bell *bell);
void bell_silence(const struct bell *bell);
