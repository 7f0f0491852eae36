#include "commands.h"

#define main unused_main
__attribute__((unused)) static int main(int argc, char **argv);
#include "../../cli/tune/main.c" /* NOLINT(bugprone-suspicious-include) */

void try_slowdown(const char *text)
{
    struct error error = {""};
    double factor;
    if (parse_slowdown(text, &factor, &error) < 0) {
        assert(error.text[0]);
        return;
    }
    assert(isfinite(factor) && factor >= 1);
    double number = strtod(text, NULL);
    assert(factor == (strchr(text, '%') ? 1 + number / 100 : number));

    char printed[64];
    double again;
    snprintf(printed, sizeof printed, " %.17g × ", factor);
    assert(parse_slowdown(printed, &again, &error) == 0 && again == factor);
}

void try_tune(int count, char **arguments)
{
    struct request request = {0};
    struct error error = {""};
    int status = read_arguments(count, arguments, &request, &error);
    assert(status >= 0 || error.text[0]);
    if (status <= 0)
        return;
    const struct goals *goals = &request.goals;
    assert(request.path);
    assert(goals->max_slowdown == 0 || (goals->max_slowdown >= 1 && goals->budget_pages == 0));
    assert(goals->losses <= MAX_PARITY_CHUNKS || goals->losses == AS_RECORDED);
}
