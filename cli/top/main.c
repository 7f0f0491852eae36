/* The program that `farpage top` runs. */

#include "base/clock.h"
#include "base/quantity.h"
#include "base/units.h"
#include "print.h"
#include "screen.h"

#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LEAST_INTERVAL (100 * MILLISECOND)
#define MOST_INTERVAL (3600 * SECOND)
#define PATIENCE (2 * SECOND)

static const char help[] =
    "usage: farpage top [FLAG]...\n\n"
    "Shows your running jobs: their memory, faults and servers. Root sees everybody's.\n"
    "Arrows, PgUp and PgDn scroll, and q quits. When the output is not a terminal,\n"
    "it prints one table.\n\n"
    "  --interval DURATION\n"
    "        The time over which rates are measured, from 100ms to 1h; default: 1s\n"
    "  --pid LIST\n"
    "        Only the jobs that these processes started; ids with commas\n"
    "  --json\n"
    "        Print one sample as JSON\n\n"
    "The status is 0 even with no jobs, 1 on failure, and 125 for a bad argument.\n";

struct request {
    uint64_t interval;
    bool json;
    bool help;
};

static int parse_interval(const char *text, uint64_t *interval, struct error *error)
{
    int status = duration_parse(text, interval, error);
    if (status == 0 && (*interval < LEAST_INTERVAL || *interval > MOST_INTERVAL))
        status = error_set(error, -ERANGE, "give from 100ms to 1h");
    return status < 0 ? error_set(error, status, "--interval '%.200s': %s", text, error->text) : 0;
}

static int add_pids(char *list, struct job_list *job_list, struct error *error)
{
    static const char separators[] = ", \t\r\n";
    if (!list[strspn(list, separators)])
        return error_set(error, -EINVAL, "--pid '%.200s': name at least one process id", list);
    for (char *rest, *word; (word = strtok_r(list, separators, &rest)); list = NULL) {
        uint64_t pid;
        if (count_parse(word, 1, INT32_MAX, &pid, error) < 0)
            return error_set(error, -EINVAL, "--pid '%.200s': %s", word, error->text);
        if (job_list->wanted_count == MOST_JOBS)
            return error_set(error, -E2BIG, "--pid: too many; name at most %d", MOST_JOBS);
        job_list->wanted[job_list->wanted_count++] = (pid_t)pid;
    }
    return 0;
}

static int read_arguments(int argc, char **argv, struct request *request, struct job_list *job_list,
                          struct error *error)
{
    enum {
        FLAG_HELP = 'h',
        FLAG_INTERVAL = 256,
        FLAG_PID,
        FLAG_JSON,
    };
    static const struct option flags[] = {
        {"interval", required_argument, NULL, FLAG_INTERVAL},
        {"pid", required_argument, NULL, FLAG_PID},
        {"json", no_argument, NULL, FLAG_JSON},
        {"help", no_argument, NULL, FLAG_HELP},
        {0},
    };
    int status = 0;
    for (int flag, index = 1;
         status == 0 && (flag = getopt_long(argc, argv, "+:h", flags, NULL)) >= 0; index = optind) {
        if (flag == FLAG_HELP)
            request->help = true;
        else if (flag == FLAG_JSON)
            request->json = true;
        else if (flag == FLAG_INTERVAL)
            status = parse_interval(optarg, &request->interval, error);
        else if (flag == FLAG_PID)
            status = add_pids(optarg, job_list, error);
        else
            status = error_set(error, -EINVAL, "%s '%.200s': see `farpage top --help`",
                               flag == ':' ? "no value after" : "unknown flag", argv[index]);
    }
    if (status == 0 && optind < argc)
        return error_set(error, -EINVAL, "unexpected argument '%.200s': see `farpage top --help`",
                         argv[optind]);
    return status;
}

static int print_sample(const struct request *request, struct job_list *job_list,
                        struct error *error)
{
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
    static struct job_list job_list;
    struct request request = {.interval = SECOND};
    struct error error;
    if (read_arguments(argc, argv, &request, &job_list, &error) < 0) {
        log_line(LOG_ERROR, "%s", error.text);
        return EXIT_FARPAGE;
    }
    if (request.help) {
        fputs(help, stdout);
        return EXIT_SUCCESS;
    }
    int status = request.json || !isatty(STDOUT_FILENO)
                     ? print_sample(&request, &job_list, &error)
                     : screen_run(&job_list, request.interval, &error);
    job_list_destroy(&job_list);
    if (status < 0)
        log_line(LOG_ERROR, "%s", error.text);
    return status < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
