#pragma once

#include <stddef.h>
#include <stdint.h>

/* Blocking TCP sockets on 127.0.0.1 that send at once. Each returns a socket or -errno. */
int loopback_listen(uint16_t *chosen_port);
int loopback_connect(uint16_t port);

int loopback_send(int socket, const void *bytes, size_t length);
