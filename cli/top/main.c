/* The program that `farpage top` runs. */

#include "base/clock.h"
#include "base/quantity.h"
#include "base/units.h"
#include "options/command.h"
#include "print.h"
#include "screen.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LEAST_INTERVAL (100 * MILLISECOND)
#define MOST_INTERVAL (3600 * SECOND)
#define PATIENCE (2 * SECOND)
#define NO_PID "name at least one process id"

struct request {
    uint64_t interval;
    bool json;
    struct job_list job_list;
};

static int add_pids(const char *list, void *field, struct error *error)
{
    static const char separators[] = ", \t\r\n";
    struct job_list *job_list = field;
    list += strspn(list, separators);
    if (!*list)
        return error_set(error, -EINVAL, NO_PID);
    while (*list) {
        char word[200];
        uint64_t pid;
        size_t length = strcspn(list, separators);
        snprintf(word, sizeof word, "%.*s", (int)length, list);
        if (count_parse(word, 1, INT32_MAX, &pid, error) < 0)
            return error_set(error, -EINVAL, "--pid '%s': %s", word, error->text);
        if (job_list->wanted_count == MOST_JOBS)
            return error_set(error, -E2BIG, "--pid: too many; name at most %d", MOST_JOBS);
        job_list->wanted[job_list->wanted_count++] = (pid_t)pid;
        list += length + strspn(list + length, separators);
    }
    return 0;
}

static const struct option_spec options[] = {
    {"interval", "DURATION", "The time over which rates are measured, from 100ms to 1h", "1s",
     .type = OPTION_DURATION, INTO(request, interval), .least = LEAST_INTERVAL,
     .most = MOST_INTERVAL, .advice = "give from 100ms to 1h"},
    {"pid", "LIST", "Only the jobs that these processes started; ids with commas", .repeats = true,
     .parse = add_pids, INTO(request, job_list), .advice = NO_PID},
    {"json", NULL, "Print one sample as JSON", .type = OPTION_SWITCH, INTO(request, json)},
    {0},
};

static const struct command command = {
    .name = "farpage top",
    .synopsis = "[FLAG]...",
    .description =
        "Shows your running jobs: their memory, faults and servers. Root sees everybody's.\n"
        "Arrows, PgUp and PgDn scroll, and q quits. When the output is not a terminal,\n"
        "it prints one table.",
    .epilogue = "The status is 0 even with no jobs, 1 on failure, and 125 for a bad argument.",
    .options = options,
};

static int print_sample(struct request *request, struct error *error)
{
    struct job_list *job_list = &request->job_list;
    int status = job_list_take(job_list, PATIENCE, error);
    if (status == 0 && job_list->count > 0) {
        clock_sleep(request->interval);
        status = job_list_take(job_list, PATIENCE, error);
    }
    if (status < 0)
        return status;
    if (job_list->is_incomplete)
        log_line(LOG_ERROR, "only %d jobs are shown: pick others with --pid", MOST_JOBS);
    if (request->json)
        print_json(job_list);
    else
        print_table(job_list);
    if (fflush(stdout) != 0 || ferror(stdout))
        return error_set(error, -EIO, "cannot write the output: %s", strerror(errno));
    return 0;
}

int main(int argc, char **argv)
{
    static struct request request;
    struct error error;
    int status = command_parse(&command, argc, argv, &request, &error);
    if (status <= 0)
        return command_exit_status(status, &error);
    status = request.json || !isatty(STDOUT_FILENO)
                 ? print_sample(&request, &error)
                 : screen_run(&request.job_list, request.interval, &error);
    job_list_destroy(&request.job_list);
    if (status < 0)
        log_line(LOG_ERROR, "%s", error.text);
    return status < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
