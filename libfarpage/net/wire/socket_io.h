#pragma once

/* Whole messages over a TCP socket. A NULL deadline waits for as long as the connection lives. */

#include "net/wire/deadline.h"
#include "net/wire/endpoint.h"

#include <stddef.h>
#include <sys/types.h>

/* Returns a tuned socket. */
int socket_connect(const union endpoint *endpoint, struct deadline *deadline);

/* Sends small messages at once, and notices within two minutes when the other machine vanishes. */
void socket_tune(int socket);

int socket_send(int socket, const void *message, size_t bytes, struct deadline *deadline);

/* -ECONNRESET also stands for an orderly close. */
int socket_receive(int socket, void *message, size_t bytes, struct deadline *deadline);

/* Returns how many bytes have arrived, at least one. */
ssize_t socket_receive_some(int socket, void *buffer, size_t capacity, struct deadline *deadline);

/* Lets the last message arrive: closing with bytes unread would reset the connection. */
void stream_finish(int socket);
