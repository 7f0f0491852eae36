#include "commands.h"

#include "base/units.h"
#include "options/command.h"

/* The narrow fields have neighbours, which a store that is too wide would change. */
struct values {
    uint8_t count;
    uint8_t after_count;
    bool json;
    bool prefetch;
    uint16_t pattern;
    uint16_t after_pattern;
    const char *label;
    uint64_t duration;
    struct option_list sizes;
    struct option_list patterns;
};

static const char *const patterns[] = {"uniform", "zipf", NULL};

static const struct option_spec options[] = {
    {"threads", "N", "", "1", .short_flag = 't', .type = OPTION_COUNT, INTO(values, count),
     .least = 1, .most = 64},
    {"json", NULL, "", .variable = "FARPAGE_JSON", .type = OPTION_SWITCH, INTO(values, json)},
    {"prefetch", NULL, "", "on", .type = OPTION_ON_OFF, INTO(values, prefetch)},
    {"pattern", NULL, "", .type = OPTION_CHOICE, INTO(values, pattern), .words = patterns},
    {"label", "TEXT", "", .type = OPTION_TEXT, INTO(values, label)},
    {"seconds", "DURATION", "", "2", .variable = "FARPAGE_SECONDS", .type = OPTION_DURATION,
     INTO(values, duration), .least = MILLISECOND},
    {"sizes", "LIST", "", "4K,1M", .type = OPTION_SIZE, INTO(values, sizes), .least = KIB,
     .most = GIB},
    {"patterns", "LIST", "", .type = OPTION_CHOICE, INTO(values, patterns), .words = patterns},
    {0},
};

static void try_command(const struct command *command, int count, char **arguments)
{
    struct values values = {0};
    struct error error = {""};
    int first = command_parse(command, count, arguments, &values, &error);
    assert(first >= 0 || error.text[0]);
    assert(values.after_count == 0 && values.after_pattern == 0);
    if (first <= 0)
        return;
    assert(command->no_program ? first < count : first == count);
    assert(values.count >= 1 && values.count <= 64 && values.pattern < 2);
    assert(values.duration >= MILLISECOND && (!values.label || values.label[0]));
    assert(values.sizes.count >= 1 && values.sizes.count <= MAX_OPTION_ITEMS);
    for (size_t i = 0; i < values.sizes.count; i++)
        assert(values.sizes.items[i] >= KIB && values.sizes.items[i] <= GIB);
    for (size_t i = 0; i < values.patterns.count; i++)
        assert(values.patterns.items[i] < 2);
}

void try_every_option(int count, char **arguments)
{
    try_command(&(struct command){"plain", "", "", .options = options, .is_exact = true}, count,
                arguments);
    try_command(&(struct command){"runs", "", "", .options = options, .no_program = "none"}, count,
                arguments);
}
