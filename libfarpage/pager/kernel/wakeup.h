#pragma once

#include "base/error.h"

/* An epoll set to sleep on, and an eventfd to wake the sleeper. The latter's event has no data. */
struct wakeup {
    int epoll;
    int descriptor;
};

/* It must be closed even if this fails. */
int wakeup_open(struct wakeup *wakeup, struct error *error);
void wakeup_close(const struct wakeup *wakeup);
void wakeup_send(const struct wakeup *wakeup);
void wakeup_clear(const struct wakeup *wakeup);
