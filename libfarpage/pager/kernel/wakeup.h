#pragma once

#include "base/error.h"

/* An epoll set for a thread to sleep on, with an eventfd by which others wake it. Its event has no
 * pointer. */
struct wakeup {
    int epoll;
    int descriptor;
};

/* It must be closed even if this fails. */
int wakeup_open(struct wakeup *wakeup, struct error *error);
void wakeup_close(const struct wakeup *wakeup);
void wakeup_send(const struct wakeup *wakeup);
void wakeup_clear(const struct wakeup *wakeup);
