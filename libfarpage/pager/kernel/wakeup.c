#include "pager/kernel/wakeup.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

int wakeup_open(struct wakeup *wakeup, struct error *error)
{
    *wakeup = (struct wakeup){epoll_create1(EPOLL_CLOEXEC), eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    struct epoll_event event = {.events = EPOLLIN};
    return epoll_ctl(wakeup->epoll, EPOLL_CTL_ADD, wakeup->descriptor, &event) == 0
               ? 0
               : error_set(error, -EMFILE, "the pager has too few descriptors: raise ulimit -n");
}

void wakeup_close(const struct wakeup *wakeup)
{
    close(wakeup->descriptor);
    close(wakeup->epoll);
}

void wakeup_send(const struct wakeup *wakeup)
{
    eventfd_write(wakeup->descriptor, 1);
}

void wakeup_clear(const struct wakeup *wakeup)
{
    eventfd_read(wakeup->descriptor, &(eventfd_t){0});
}
