#include "commands.h"

#define main unused_main
__attribute__((unused)) static int main(int argc, char **argv);
#include "../../cli/report/main.c" /* NOLINT(bugprone-suspicious-include) */

void try_report(int count, char **arguments)
{
    struct request request = {0};
    struct error error = {""};
    int status = command_parse(&command, count, arguments, &request, &error);
    if (status > 0 && check_request(&request, &error) < 0)
        status = -EINVAL;
    assert(status >= 0 || error.text[0]);
    if (status <= 0)
        return;
    bool is_an_argument = false;
    for (int i = 1; i < count; i++)
        is_an_argument |= request.path == arguments[i];
    assert(is_an_argument);
    assert(!request.page || (request.page[0] != '\0' && request.page[0] != '-'));
}
