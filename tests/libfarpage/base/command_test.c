#include "base/units.h"
#include "options/help.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

struct plan {
    uint8_t threads;
    bool busy;
    uint64_t duration;
    struct option_list sizes;
    struct option_list modes;
};

static const struct option_spec options[] = {
    {"threads", "N", "Threads", "1", .variable = "THREADS", .short_flag = 't', .type = OPTION_COUNT,
     INTO(plan, threads), .least = 1, .most = 64},
    {"busy", NULL, "Spin", .type = OPTION_SWITCH, INTO(plan, busy)},
    {"seconds", "DURATION", "Length", "2", .type = OPTION_DURATION, INTO(plan, duration),
     .least = MILLISECOND, .most = 60 * SECOND},
    {"sizes", "LIST", "Lengths", "32,4K", .type = OPTION_SIZE, INTO(plan, sizes)},
    {"modes", "LIST", "Any of", .type = OPTION_CHOICE, INTO(plan, modes),
     .words = WORDS("read", "write")},
    {0},
};

static const struct command command = {"tool walk", "[FLAG]... PROGRAM", "Walks.",
                                       .options = options, .no_program = "no program"};

static struct plan plan;
static struct error error;

static int parse(const char *const *words)
{
    char *arguments[16] = {"walk"};
    int count = 1;
    while (*words)
        arguments[count++] = (char *)*words++;
    return command_parse(&command, count, arguments, &plan, &error);
}

static void expect_refusal(const char *const *words, const char *message)
{
    cr_expect_lt(parse(words), 0);
    cr_expect_str_eq(error.text, message);
}

Test(command, a_flag_wins_over_its_variable_and_that_over_the_default)
{
    setenv("THREADS", "", 1);
    cr_expect(parse(WORDS("sort")) == 1 && plan.threads == 1);
    setenv("THREADS", "7", 1);
    cr_expect(parse(WORDS("sort")) == 1 && plan.threads == 7);
    setenv("THREADS", "many", 1);
    cr_expect(parse(WORDS("-t", "2", "--thr=3", "sort")) == 4 && plan.threads == 3);
    expect_refusal(WORDS("sort"), "THREADS 'many': expected a whole number from 1 to 64");
}

Test(command, the_program_keeps_its_own_flags)
{
    cr_expect_eq(parse(WORDS("sort", "--busy", "--help")), 1);
    cr_expect_not(plan.busy);
    cr_expect_eq(parse(WORDS("--busy", "--", "--help")), 3);
    cr_expect(plan.busy);
}

Test(command, a_list_replaces_its_default)
{
    cr_assert_eq(parse(WORDS("--sizes", "1M", "--modes=write, read", "sort")), 4);
    cr_expect(plan.sizes.count == 1 && plan.sizes.items[0] == MIB);
    cr_expect(plan.modes.count == 2 && plan.modes.items[0] == 1 && plan.modes.items[1] == 0);
    cr_expect_eq(plan.duration, 2 * SECOND);
}

Test(command, refusals_name_the_cause)
{
    expect_refusal(WORDS("--busy"), "no program");
    expect_refusal(WORDS("--s=1", "sort"), "ambiguous flag '--s=1': see `tool walk --help`");
    expect_refusal(WORDS("-t"), "no value after '-t': give it as --threads N");
    expect_refusal(WORDS("--sizes=", "sort"), "--sizes '' needs a value: give it as --sizes LIST");
    expect_refusal(WORDS("--seconds=2h", "sort"), "--seconds '2h': give from 1 ms to 1 min");
    expect_refusal(WORDS("--modes=read,", "sort"), "--modes 'read,': choose from read or write");
}

Test(command, the_records_give_the_values_of_a_list)
{
    char records[1024] = "";
    FILE *out = fmemopen(records, sizeof records, "w");
    cr_assert_not_null(out);
    help_print_records(&command, out);
    fclose(out);
    cr_expect(strstr(records, "\nflag\t--modes\t\tLIST\tread|write\tAny of: read, write\t\n"));
    cr_expect(strstr(records, "\nflag\t--threads\t-t\tN\tN\tThreads\tTHREADS; default: 1\n"));
    cr_expect(strstr(records, "\noperands\tprogram\n"));
}
