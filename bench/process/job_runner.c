#include "job_runner.h"

#include "../../cli/install_paths.h"
#include "base/text.h"
#include "child.h"
#include "delay_proxy.h"
#include "net/wire/peer.h"
#include "options/json.h"
#include "options/option.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MAX_LAUNCHER_WORDS = 11,
    NEGLIGIBLE_PERCENT = 5,
};

int job_runner_start_server(const char *const *command, pid_t *server, struct address *address,
                            struct error *error)
{
    char path[PATH_MAX];
    int status = install_paths_locate(".", command[0], path, error);
    if (status < 0)
        return status;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_set(error, -errno, "cannot make a pipe: %s", strerror(errno));
    *server = child_fork(error);
    if (*server == 0) {
        dup2(ends[1], STDOUT_FILENO);
        setenv("FARPAGE_MEMSERVER_LOG", "warn", 0);
        unsetenv("FARPAGE_MEMSERVER_METRICS_LISTEN");
        execv(path, (char *const *)command);
        _exit(EXIT_FARPAGE);
    }
    close(ends[1]);
    status = *server < 0 ? *server : 0;
    if (status == 0 && peer_await_listening(ends[0], NULL, address, error) < 0)
        status = error_set(error, -ECHILD, "the benchmark's own server did not start");
    close(ends[0]);
    return status;
}

static int start_loopback(struct job_runner *runner, struct error *error)
{
    const char *const *command = WORDS("farpage-memserver", "--listen", "127.0.0.1:0");
    struct address address = {0};
    int status = job_runner_start_server(command, &runner->server, &address, error);
    if (status < 0)
        return status;
    uint16_t port = address.port;
    if (runner->delay > 0 && (runner->proxy = delay_proxy_start(&port, runner->delay, error)) < 0)
        return runner->proxy;
    snprintf(runner->own_server, sizeof runner->own_server, "tcp://127.0.0.1:%u", port);
    runner->servers = runner->own_server;
    return 0;
}

int job_runner_open(struct job_runner *runner, struct error *error)
{
    runner->statistics = memfd_create("statistics", MFD_CLOEXEC);
    if (runner->statistics < 0)
        return error_set(error, -errno, "cannot make a file in memory: %s", strerror(errno));
    snprintf(runner->statistics_path, sizeof runner->statistics_path, "/proc/%d/fd/%d", getpid(),
             runner->statistics);
    int status = install_paths_locate(".", "farpage", runner->farpage, error);
    if (status < 0)
        return status;

    runner->loopback |= runner->delay > 0;
    if (runner->loopback && runner->servers)
        return error_set(error, -EINVAL,
                         "--loopback and --delay start a server of their own: leave out --servers");
    if (runner->loopback)
        return start_loopback(runner, error);
    if (!runner->servers)
        runner->servers = option_getenv(SERVERS_VARIABLE);
    return address_list_capture(&runner->servers, runner->piped_servers, error);
}

void job_runner_close(struct job_runner *runner)
{
    child_stop(runner->proxy);
    child_stop(runner->server);
    if (runner->statistics >= 0)
        close(runner->statistics);
}

void job_runner_describe(const struct job_runner *runner, json_t *settings)
{
    const char *const tiers[] = {runner->loopback ? "loopback TCP" : runner->servers,
                                 runner->has_used_disk ? "disk" : NULL,
                                 runner->has_used_memory ? "memory" : NULL};
    char store[(runner->servers ? strlen(runner->servers) : 0) + 64];
    char *end = store;
    for (size_t i = 0; i < COUNT_OF(tiers); i++)
        if (tiers[i])
            end = stpcpy(stpcpy(end, end > store ? " and " : ""), tiers[i]);
    json_set_text(settings, "store", end > store ? store : "unused");
    if (runner->spill_dir)
        json_set_text(settings, "spill_dir", runner->spill_dir);
    if (runner->delay > 0)
        json_set_text(settings, "delay", DURATION_TEXT(runner->delay));
    for (char **entry = environ; *entry; entry++) {
        const char *equals = strchr(*entry, '=');
        if (equals && starts_with(*entry, "FARPAGE_") && !starts_with(*entry, "FARPAGE_INTERNAL_"))
            json_object_setn_new(settings, *entry, (size_t)(equals - *entry),
                                 json_text(equals + 1));
    }
}

/* Any job may have a few pages that compress well, and they do not make memory its store. */
static void note_tiers(struct job_runner *runner)
{
    json_int_t stored = 0;
    json_int_t spilled = 0;
    json_int_t compressed = 0;
    json_auto_t *statistics = json_load_file(runner->statistics_path, 0, NULL);
    json_unpack(statistics, "{sIsIsI}", "peak_stored_bytes", &stored, "peak_spilled_bytes",
                &spilled, "peak_compressed_bytes", &compressed);
    runner->has_used_disk |= spilled > 0;
    runner->has_used_memory |= compressed * 100 > stored * NEGLIGIBLE_PERCENT;
}

int job_runner_run(struct job_runner *runner, uint64_t budget, const char *const *command,
                   const char *input, int output, struct outcome *outcome, struct error *error)
{
    if (budget == 0)
        return subreaper_run(command, input, output, outcome, error);
    if (ftruncate(runner->statistics, 0) != 0)
        return error_set(error, -errno, "cannot clear the statistics: %s", strerror(errno));

    size_t words = 0;
    while (command[words])
        words++;
    const char *launcher[] = {
        runner->farpage,        "run", "-m", SHORT_TEXT("%" PRIu64, budget), "--stats",
        runner->statistics_path};
    const char *whole[MAX_LAUNCHER_WORDS + words + 1];
    const char **next = mempcpy(whole, launcher, sizeof launcher);
    if (runner->servers) {
        *next++ = "--servers";
        *next++ = runner->servers;
    }
    if (runner->spill_dir) {
        *next++ = "--spill-dir";
        *next++ = runner->spill_dir;
    }
    *next++ = "--";
    memcpy(next, command, (words + 1) * sizeof *command);
    int status = subreaper_run(whole, input, output, outcome, error);
    note_tiers(runner);
    return status;
}
