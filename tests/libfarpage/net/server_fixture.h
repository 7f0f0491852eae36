#pragma once

/* A real farpage-memserver for a Criterion test. Whatever goes wrong here fails the test. */

#include "settings/address.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct server_fixture {
    pid_t pid; /* 0 once it has ended. It also dies with the thread that started it. */
    int log;
    bool is_frozen;
    struct address address;
};

/*
 * Starts it on a free loopback port, with `--log debug` and a capacity such as "64M". If
 * TEST_RDMA_ADDRESS is set, it listens there instead, and `address` asks for RDMA.
 */
void server_fixture_start(struct server_fixture *server, const char *capacity);

/* The same at the address that it had before it ended, with a new log. */
void server_fixture_restart(struct server_fixture *server, const char *capacity);

/* The same with exactly these arguments, ending in NULL. False: it exited instead of listening. */
bool server_fixture_launch(struct server_fixture *server, const char *const arguments[]);

/*
 * Sends two signals, so that it waits for no job. Expects a clean exit, so that a sanitizer's
 * report fails the test. Also needed after a kill.
 */
void server_fixture_stop(struct server_fixture *server);

/* Each returns once it has taken effect. The last returns the exit status. */
void server_fixture_kill(struct server_fixture *server);
void server_fixture_freeze(struct server_fixture *server);
void server_fixture_thaw(struct server_fixture *server);
int server_fixture_await_exit(struct server_fixture *server);

/* Shuts down this process's TCP connections to it, behind the backs of their owners. */
void server_fixture_sever(const struct server_fixture *server);

/* Waits until bytes lie unread in one of its connections, as they do while it is frozen. */
void server_fixture_await_unread(const struct server_fixture *server);

/* All that it has written to stderr, and to stdout unless it listened. The caller frees it. */
char *server_fixture_log(const struct server_fixture *server);
void server_fixture_await_log(const struct server_fixture *server, const char *text);

uint64_t server_fixture_lent(const struct server_fixture *server);
void server_fixture_await_lent(const struct server_fixture *server, uint64_t bytes);

/* TEST_RDMA_ADDRESS, or NULL. */
const char *server_fixture_rdma_host(void);
