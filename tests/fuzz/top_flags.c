#include "commands.h"

#define main unused_main
__attribute__((unused)) static int main(int argc, char **argv);
#include "../../cli/top/main.c" /* NOLINT(bugprone-suspicious-include) */

void try_top(int count, char **arguments)
{
    struct census census = {0};
    struct request request = {.interval = SECOND};
    struct error error = {""};
    optind = 0;
    if (read_arguments(count, arguments, &request, &census, &error) < 0) {
        assert(error.text[0]);
        return;
    }
    assert(optind == count);
    assert(request.interval >= LEAST_INTERVAL && request.interval <= MOST_INTERVAL);
    assert(census.wanted_count <= MOST_JOBS);
    for (size_t i = 0; i < census.wanted_count; i++)
        assert(census.wanted[i] > 0);
}
