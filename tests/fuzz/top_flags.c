#include "commands.h"

#define main unused_main
__attribute__((unused)) static int main(int argc, char **argv);
#include "../../cli/top/main.c" /* NOLINT(bugprone-suspicious-include) */

void try_top(int count, char **arguments)
{
    struct job_list job_list = {0};
    struct request request = {.interval = SECOND};
    struct error error = {""};
    optind = 0;
    if (read_arguments(count, arguments, &request, &job_list, &error) < 0) {
        assert(error.text[0]);
        return;
    }
    assert(optind == count);
    assert(request.interval >= LEAST_INTERVAL && request.interval <= MOST_INTERVAL);
    assert(job_list.wanted_count <= MOST_JOBS);
    for (size_t i = 0; i < job_list.wanted_count; i++)
        assert(job_list.wanted[i] > 0);
}
