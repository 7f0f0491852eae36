/* A relay between a job and its server keeps a copy of everything that passes. */
#include "keyed.h"

#include "scratch.h"

#include <poll.h>
#include <pthread.h>
#include <unistd.h>

enum {
    MOST_SOCKETS = 32
};

static uint8_t capture[MIB];
static size_t captured;

/* The listener, an unused entry, and then the two ends of each connection side by side. */
static struct pollfd sockets[MOST_SOCKETS] = {{.events = POLLIN}, {.fd = -1}};
static size_t socket_count = 2;

static void pass_on(size_t from)
{
    ssize_t bytes = read(sockets[from].fd, capture + captured, sizeof capture - captured);
    if (bytes > 0) {
        socket_send(sockets[from ^ 1].fd, capture + captured, (size_t)bytes, NULL);
        captured += (size_t)bytes;
        return;
    }
    close(sockets[from].fd);
    close(sockets[from ^ 1].fd);
    sockets[from] = sockets[from ^ 1] = (struct pollfd){.fd = -1};
}

static void *relay(void *unused)
{
    while (poll(sockets, socket_count, -1) > 0 && !(sockets[0].revents & POLLHUP)) {
        for (size_t i = 2; i < socket_count; i++) {
            if (sockets[i].revents)
                pass_on(i);
        }
        int socket = sockets[0].revents ? accept(sockets[0].fd, NULL, NULL) : -1;
        if (socket >= 0) {
            cr_assert_lt(socket_count, MOST_SOCKETS);
            sockets[socket_count++] = (struct pollfd){.fd = socket, .events = POLLIN};
            sockets[socket_count++] = (struct pollfd){raw_dial(&server, "", 0), POLLIN, 0};
        }
    }
    return unused;
}

static bool shows(const void *bytes, size_t length)
{
    return memmem(capture, captured, bytes, length) != NULL;
}

/* Returns the secret of the session. */
static struct wire_token capture_session(const struct pool_key *used)
{
    struct address address;
    sockets[0].fd = keyed_listen(&address);
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, relay, NULL), 0);

    job_open_as(&job, &address, &(struct credentials){used, JOB_NAME}, 4, LONG_TIMEOUT);
    struct slab slab = job_borrow(&job);
    job_check_round_trip(&job, slab, 1);
    cr_assert_eq(link_resume(job.link, LONG_TIMEOUT, &job.error), 0, "%s", job.error.text);
    keyed_expect_page(slab);
    struct wire_token secret = link_peer(job.link)->welcome.token;
    keyed_end();

    shutdown(sockets[0].fd, SHUT_RDWR);
    pthread_join(thread, NULL);
    cr_assert_gt(captured, 3 * PAGE_BYTES);
    return secret;
}

TestSuite(capture, .init = scratch_enter, .fini = scratch_leave);

Test(capture, with_a_key_it_shows_no_secret_and_no_name)
{
    keyed_start_server();
    struct wire_token secret = capture_session(&key);
    cr_expect_not(shows(&secret, sizeof secret));
    cr_expect_not(shows(&key, sizeof key));
    cr_expect_not(shows(JOB_NAME, strlen(JOB_NAME)));
}

Test(capture, without_a_key_the_same_search_finds_both)
{
    server_fixture_start(&server, "16M");
    struct wire_token secret = capture_session(NULL);
    cr_expect(shows(&secret, sizeof secret));
    cr_expect(shows(JOB_NAME, strlen(JOB_NAME)));
}
