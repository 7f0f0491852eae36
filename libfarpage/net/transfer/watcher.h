#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Returns an epoll descriptor that is readable while any of `descriptors` is. */
int watcher_open(const int *descriptors, size_t count);

/* Has room to send on one of them count too, or no longer. `*shows_room` is how it stands. */
int watcher_show_room(int watcher, int socket, bool wanted, bool *shows_room);
