#include "net/transfer/watcher.h"

#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

int watcher_open(const int *descriptors, size_t count)
{
    int watcher = epoll_create1(EPOLL_CLOEXEC);
    struct epoll_event readable = {.events = EPOLLIN};
    for (size_t i = 0; watcher >= 0 && i < count; i++) {
        if (epoll_ctl(watcher, EPOLL_CTL_ADD, descriptors[i], &readable) != 0) {
            int status = -errno;
            close(watcher);
            return status;
        }
    }
    return watcher < 0 ? -errno : watcher;
}

int watcher_show_room(int watcher, int socket, bool wanted, bool *shows_room)
{
    struct epoll_event event = {.events = wanted ? EPOLLIN | EPOLLOUT : EPOLLIN};
    if (wanted != *shows_room && epoll_ctl(watcher, EPOLL_CTL_MOD, socket, &event) != 0)
        return -errno;
    *shows_room = wanted;
    return 0;
}
