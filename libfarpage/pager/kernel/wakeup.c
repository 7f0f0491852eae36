#include "pager/kernel/wakeup.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

int bell_open(struct bell *bell, struct error *error)
{
    *bell = (struct bell){epoll_create1(EPOLL_CLOEXEC), eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    struct epoll_event event = {.events = EPOLLIN};
    return epoll_ctl(bell->epoll, EPOLL_CTL_ADD, bell->descriptor, &event) == 0
               ? 0
               : error_set(error, -EMFILE, "the pager has too few descriptors: raise ulimit -n");
}

void bell_close(const struct bell *bell)
{
    close(bell->descriptor);
    close(bell->epoll);
}

void bell_ring(const struct bell *bell)
{
    eventfd_write(bell->descriptor, 1);
}

void bell_silence(const struct bell *bell)
{
    eventfd_read(bell->descriptor, &(eventfd_t){0});
}
