#include "server_fixture.h"

#include "base/clock.h"
#include "base/units.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define READY_PREFIX "listening on "
#define LENT_SUFFIX " bytes now lent"
#define GIVE_UP_AFTER (60 * SECOND)
#define LOOK_EVERY (5 * MILLISECOND)

enum {
    MAX_ARGUMENTS = 16,
    LINE_BYTES = 512,
    MAX_DESCRIPTORS = 1024,
    EXEC_FAILED = 127
};

const char *server_fixture_rdma_host(void)
{
    return getenv("TEST_RDMA_ADDRESS");
}

static pid_t spawn(const char *const arguments[], int output, int log)
{
    const char *command[MAX_ARGUMENTS + 2] = {MEMSERVER_PATH};
    for (size_t i = 0; arguments[i]; i++) {
        cr_assert_lt(i, MAX_ARGUMENTS);
        command[i + 1] = arguments[i];
    }
    pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(output, STDOUT_FILENO);
        dup2(log, STDERR_FILENO);
        execv(command[0], (char **)command);
        _exit(EXEC_FAILED);
    }
    cr_assert_gt(pid, 0);
    return pid;
}

bool server_fixture_launch(struct server_fixture *server, const char *const arguments[])
{
    int output[2];
    *server = (struct server_fixture){.log = memfd_create("memserver log", MFD_CLOEXEC)};
    cr_assert_eq(fcntl(server->log, F_SETFL, O_APPEND), 0);
    cr_assert_eq(pipe2(output, O_CLOEXEC), 0);
    server->pid = spawn(arguments, output[1], server->log);
    close(output[1]);

    FILE *lines = fdopen(output[0], "r");
    char line[LINE_BYTES];
    bool ready = false;
    while (!ready && fgets(line, sizeof line, lines)) {
        ready = strncmp(line, READY_PREFIX, strlen(READY_PREFIX)) == 0;
        if (!ready)
            dprintf(server->log, "%s", line);
    }
    fclose(lines);

    struct error error;
    if (ready)
        cr_assert_eq(address_parse(line + strlen(READY_PREFIX), &server->address, &error), 0);
    return ready;
}

static void start_on(struct server_fixture *server, uint16_t port, const char *capacity)
{
    const char *rdma_host = server_fixture_rdma_host();
    char listen[ADDRESS_TEXT_BYTES];
    snprintf(listen, sizeof listen, "%s:%u", rdma_host ? rdma_host : "127.0.0.1", port);
    bool needs_no_auth = rdma_host && !getenv("FARPAGE_MEMSERVER_KEY_FILE");
    const char *const arguments[] = {"--listen", listen,        "--capacity",
                                     capacity,   "--log=debug", needs_no_auth ? "--no-auth" : NULL,
                                     NULL};
    if (!server_fixture_launch(server, arguments))
        cr_assert_fail("the server did not start: %s", server_fixture_log(server));
    server->address.transport = rdma_host ? TRANSPORT_RDMA : TRANSPORT_TCP;
}

void server_fixture_start(struct server_fixture *server, const char *capacity)
{
    start_on(server, 0, capacity);
}

void server_fixture_restart(struct server_fixture *server, const char *capacity)
{
    close(server->log);
    start_on(server, server->address.port, capacity);
}

static int await_change(const struct server_fixture *server, int options)
{
    int status = 0;
    cr_assert_eq(TEMP_FAILURE_RETRY(waitpid(server->pid, &status, options)), server->pid);
    return status;
}

static void send_signal(const struct server_fixture *server, int number)
{
    cr_assert_gt(server->pid, 0);
    cr_assert_eq(kill(server->pid, number), 0);
}

int server_fixture_await_exit(struct server_fixture *server)
{
    int status = await_change(server, 0);
    server->pid = 0;
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

void server_fixture_stop(struct server_fixture *server)
{
    if (server->pid > 0) {
        server_fixture_thaw(server);
        send_signal(server, SIGTERM);
        send_signal(server, SIGINT);
        if (server_fixture_await_exit(server) != 0)
            cr_assert_fail("the server did not end cleanly: %s", server_fixture_log(server));
    }
    close(server->log);
}

void server_fixture_kill(struct server_fixture *server)
{
    send_signal(server, SIGKILL);
    server_fixture_await_exit(server);
}

void server_fixture_freeze(struct server_fixture *server)
{
    send_signal(server, SIGSTOP);
    int status = await_change(server, WUNTRACED);
    cr_assert(WIFSTOPPED(status));
    server->is_frozen = true;
}

/* To a server that is exiting, SIGCONT could cancel the stop that LeakSanitizer waits for. */
void server_fixture_thaw(struct server_fixture *server)
{
    if (server->is_frozen)
        send_signal(server, SIGCONT);
    server->is_frozen = false;
}

void server_fixture_sever(const struct server_fixture *server)
{
    for (int descriptor = 0; descriptor < MAX_DESCRIPTORS; descriptor++) {
        struct sockaddr_in peer = {0};
        if (getpeername(descriptor, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) == 0 &&
            peer.sin_family == AF_INET && ntohs(peer.sin_port) == server->address.port)
            shutdown(descriptor, SHUT_RDWR);
    }
}

static bool has_unread(const struct server_fixture *server)
{
    FILE *table = fopen("/proc/net/tcp", "re");
    cr_assert_not_null(table);
    char line[LINE_BYTES];
    bool found = false;
    while (!found && fgets(line, sizeof line, table)) {
        char port[5];
        char unread[9];
        /* State 01 is an established connection. */
        found = sscanf(line, "%*s %*[^:]:%4s %*s 01 %*[^:]:%8s", port, unread) == 2 &&
                strtoul(port, NULL, 16) == server->address.port && strtoul(unread, NULL, 16) > 0;
    }
    fclose(table);
    return found;
}

void server_fixture_await_unread(const struct server_fixture *server)
{
    for (uint64_t start = clock_now(); !has_unread(server); clock_sleep(LOOK_EVERY))
        cr_assert_lt(clock_now() - start, GIVE_UP_AFTER, "nothing reached the server");
}

char *server_fixture_log(const struct server_fixture *server)
{
    struct stat file;
    cr_assert_eq(fstat(server->log, &file), 0);
    char *text = calloc(1, (size_t)file.st_size + 1);
    cr_assert_eq(pread(server->log, text, (size_t)file.st_size, 0), file.st_size);
    return text;
}

static bool has_logged(const struct server_fixture *server, const char *text)
{
    char *log = server_fixture_log(server);
    bool found = strstr(log, text) != NULL;
    free(log);
    return found;
}

void server_fixture_await_log(const struct server_fixture *server, const char *text)
{
    for (uint64_t start = clock_now(); !has_logged(server, text); clock_sleep(LOOK_EVERY)) {
        if (clock_now() - start > GIVE_UP_AFTER)
            cr_assert_fail("the server never logged '%s': %s", text, server_fixture_log(server));
    }
}

uint64_t server_fixture_lent(const struct server_fixture *server)
{
    char *log = server_fixture_log(server);
    uint64_t lent = 0;
    for (char *rest = log; rest;) {
        const char *line = strsep(&rest, "\n");
        if (strstr(line, LENT_SUFFIX))
            lent = strtoull(strrchr(line, ';') + 1, NULL, 10);
    }
    free(log);
    return lent;
}

void server_fixture_await_lent(const struct server_fixture *server, uint64_t bytes)
{
    for (uint64_t start = clock_now(); server_fixture_lent(server) != bytes;) {
        if (clock_now() - start > GIVE_UP_AFTER)
            cr_assert_fail("the wrong amount stays lent: %s", server_fixture_log(server));
        clock_sleep(LOOK_EVERY);
    }
}
