#include "commands.h"

#define main unused_main
__attribute__((unused)) static int main(int argc, char **argv);
#include "../../cli/top/main.c" /* NOLINT(bugprone-suspicious-include) */

void try_top(int count, char **arguments)
{
    struct request request = {0};
    struct error error = {""};
    int status = command_parse(&command, count, arguments, &request, &error);
    assert(status >= 0 || error.text[0]);
    if (status <= 0)
        return;
    assert(status == count);
    assert(request.interval >= LEAST_INTERVAL && request.interval <= MOST_INTERVAL);
    assert(request.job_list.wanted_count <= MOST_JOBS);
    for (size_t i = 0; i < request.job_list.wanted_count; i++)
        assert(request.job_list.wanted[i] > 0);
}
