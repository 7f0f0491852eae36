#include "job.h"

#include "base/clock.h"

#include <dirent.h>
#include <errno.h>
#include <numa.h>
#include <stdio.h>
#include <stdlib.h>

#define ARGUMENTS(...) ((const char *const[]){__VA_ARGS__, NULL})

static struct server_fixture server;

/* Returns what the server printed before it exited with `status`. */
static char *run_to_exit(const char *const arguments[], int status)
{
    struct server_fixture run;
    cr_assert_not(server_fixture_launch(&run, arguments));
    cr_assert_eq(server_fixture_await_exit(&run), status);
    char *output = server_fixture_log(&run);
    server_fixture_stop(&run);
    return output;
}

static void assert_refused(const char *const arguments[], const char *quoted, const char *remedy)
{
    char *output = run_to_exit(arguments, EXIT_FARPAGE);
    cr_assert_eq(strstr(output, "farpage-memserver: "), output, "%s", output);
    cr_assert_eq(strchr(output, '\n'), strchr(output, '\0') - 1, "not one line: %s", output);
    assert_contains(output, quoted);
    assert_contains(output, remedy);
    free(output);
}

Test(memserver, each_bad_option_is_one_line_and_status_125)
{
    assert_refused(ARGUMENTS("--capacity", "lots"), "'lots'", "--capacity");
    assert_refused(ARGUMENTS("--capacity=1M"), "'1M'", "4M");
    assert_refused(ARGUMENTS("--listen=127.0.0.1:0", "--capacity=1000000T", "--log=quiet"),
                   "cannot reserve", "lower --capacity");
    assert_refused(ARGUMENTS("--capacity"), "--capacity", "SIZE");
    assert_refused(ARGUMENTS("--listen", "127.0.0.1:70000"), "70000", "65535");
    assert_refused(ARGUMENTS("--listen", "rdma://127.0.0.1:0"), "rdma://", "leave out the scheme");
    assert_refused(ARGUMENTS("--listen", "0.0.0.0:0"), "0.0.0.0", "--no-auth");
    assert_refused(ARGUMENTS("--listen", "[::]:0", "--no-auth=off"), "[::]", "--no-auth");
    assert_refused(ARGUMENTS("--listen", "127.0.0.1:0", "--numa-node", "1000"), "'1000'", "node");
    assert_refused(ARGUMENTS("--grace", "long"), "--grace 'long'", "duration");
    assert_refused(ARGUMENTS("--drain-timeout=-1"), "--drain-timeout '-1'", "duration");
    assert_refused(ARGUMENTS("--key-file", "absent"), "--key-file 'absent'", "farpage keygen");
    assert_refused(ARGUMENTS("--key-file=key", "--no-auth"), "--no-auth", "leave out one");
    assert_refused(ARGUMENTS("--max-connections=7"), "--max-connections '7'", "8");
    assert_refused(ARGUMENTS("--handshake-timeout=0"), "--handshake-timeout '0'", "100 ms");
    assert_refused(ARGUMENTS("--log", "loud\n"), "'loud", "debug");
    assert_refused(ARGUMENTS("--capacit", "1G"), "'--capacit'", "--help");
    assert_refused(ARGUMENTS("--rdma-traffic-class=256"), "--rdma-traffic-class '256'", "255");
    setenv("FARPAGE_RDMA_TRAFFIC_CLASS", "high", 1);
    assert_refused(ARGUMENTS("--log=quiet"), "FARPAGE_RDMA_TRAFFIC_CLASS 'high'", "255");
    unsetenv("FARPAGE_RDMA_TRAFFIC_CLASS");
    setenv("FARPAGE_MEMSERVER_NO_AUTH", "maybe", 1);
    assert_refused(ARGUMENTS("--log=quiet"), "FARPAGE_MEMSERVER_NO_AUTH 'maybe'", "on or off");
}

Test(memserver, a_port_in_use_is_refused)
{
    char taken[ADDRESS_TEXT_BYTES];
    cr_assert(server_fixture_launch(&server, ARGUMENTS("--listen", "127.0.0.1:0")));
    assert_refused(ARGUMENTS("--listen", address_format(&server.address, taken)), taken, "another");
    server_fixture_stop(&server);
}

Test(memserver, help_and_version_are_printed)
{
    char *help = run_to_exit(ARGUMENTS("--help"), 0);
    assert_contains(help, "--numa-node N");
    assert_contains(help, "FARPAGE_MEMSERVER_NUMA_NODE");
    free(help);
    char *version = run_to_exit(ARGUMENTS("--version"), 0);
    assert_contains(version, FARPAGE_VERSION);
    free(version);
}

Test(memserver, help_and_version_have_no_variables)
{
    setenv("FARPAGE_MEMSERVER_VERSION", "1.2", 1);
    setenv("FARPAGE_MEMSERVER_HELP", "on", 1);
    cr_assert(server_fixture_launch(&server, ARGUMENTS("--listen=127.0.0.1:0")));
    server_fixture_stop(&server);
}

Test(memserver, variables_count_and_flags_win)
{
    setenv("FARPAGE_MEMSERVER_LISTEN", "127.0.0.2:0", 1);
    setenv("FARPAGE_MEMSERVER_LOG", "info", 1);
    setenv("FARPAGE_MEMSERVER_CAPACITY", "nonsense", 1);
    setenv("FARPAGE_MEMSERVER_CAPACITI", "1G", 1);
    cr_assert(server_fixture_launch(&server, ARGUMENTS("--capacity", "12 MiB")));
    cr_assert_str_eq(server.address.host, "127.0.0.2");
    server_fixture_await_log(&server, "lending up to 12 MiB");
    server_fixture_await_log(&server, "unknown variable FARPAGE_MEMSERVER_CAPACITI");
    server_fixture_stop(&server);
}

Test(memserver, memory_is_placed_on_the_chosen_node)
{
    if (numa_available() < 0 || !numa_bitmask_isbitset(numa_all_nodes_ptr, 0))
        cr_skip_test("this system does not allow placement on NUMA node 0");
    cr_assert(server_fixture_launch(&server, ARGUMENTS("--listen=127.0.0.1:0", "--numa-node=0")));
    char path[64];
    char line[512] = "";
    snprintf(path, sizeof path, "/proc/%d/numa_maps", server.pid);
    FILE *maps = fopen(path, "re");
    cr_assert_not_null(maps);
    bool has_line = fgets(line, sizeof line, maps) != NULL;
    fclose(maps);
    cr_assert(has_line);
    assert_contains(line, "prefer:0");
    server_fixture_stop(&server);
}

static bool thread_sleeps(const char *id)
{
    char path[NAME_MAX + 64];
    char line[512] = "";
    snprintf(path, sizeof path, "/proc/%d/task/%s/stat", server.pid, id);
    FILE *file = fopen(path, "re");
    if (!file)
        return true;
    bool sleeps = fgets(line, sizeof line, file) && strstr(line, ") S ");
    fclose(file);
    return sleeps;
}

static bool every_thread_sleeps(void)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task", server.pid);
    struct dirent **threads;
    int count = scandir(path, &threads, NULL, NULL);
    cr_assert_gt(count, 0);
    bool all = true;
    for (int i = 0; i < count; i++) {
        all &= threads[i]->d_name[0] == '.' || thread_sleeps(threads[i]->d_name);
        free(threads[i]);
    }
    free(threads);
    return all;
}

Test(memserver, it_stops_polling_when_a_job_is_idle)
{
    struct job job;
    server_fixture_start(&server, "8M");
    job_open(&job, &server.address, 1, LONG_TIMEOUT);
    job_check_round_trip(&job, job_borrow(&job), 1);
    for (uint64_t start = clock_now(); !every_thread_sleeps(); clock_sleep(MILLISECOND))
        cr_assert_lt(clock_now() - start, LONG_TIMEOUT);
    job_close(&job);
    server_fixture_stop(&server);
}
