#include "settings/settings.h"

#include "base/text.h"
#include "settings/table.h"

#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#define DEFAULT_SERVER_TIMEOUT (30 * 60 * SECOND)
#define DEFAULT_CONNECT_TIMEOUT (30 * SECOND)

enum {
    MAX_CPUS = 8192,
    FEWEST_DEFAULT_PREFETCH_PAGES = 32,
    MOST_DEFAULT_PREFETCH_PAGES = 128,
    BUDGET_PER_PREFETCH_PAGE = 1024,
    FEWEST_DEFAULT_FAULT_THREADS = 2,
    MOST_DEFAULT_FAULT_THREADS = 4,
};

uint32_t settings_count_cpus(void)
{
    cpu_set_t cpus[MAX_CPUS / CPU_SETSIZE] = {0};
    sched_getaffinity(0, sizeof cpus, cpus);
    return (uint32_t)CPU_COUNT_S(sizeof cpus, cpus);
}

uint32_t settings_default_fault_threads(uint64_t cpus)
{
    return (uint32_t)min_u64(max_u64(cpus / 2, FEWEST_DEFAULT_FAULT_THREADS),
                             MOST_DEFAULT_FAULT_THREADS);
}

uint32_t settings_prefetch_pages(const struct settings *settings, uint64_t budget)
{
    if (settings->prefetch_pages > 0)
        return settings->prefetch_pages;
    /* Longer requests are cheaper for each page, until they no longer fit a core's cache. */
    uint32_t pages = FEWEST_DEFAULT_PREFETCH_PAGES;
    while (pages < MOST_DEFAULT_PREFETCH_PAGES && budget / BUDGET_PER_PREFETCH_PAGE / 2 >= pages)
        pages *= 2;
    return pages;
}

int settings_load(struct settings *settings, struct error *error)
{
    return settings_load_with(settings, NULL, error);
}

int settings_load_with(struct settings *settings, const char *const *assignments,
                       struct error *error)
{
    const char *texts[settings_count];
    for (size_t i = 0; i < settings_count; i++)
        texts[i] = getenv(settings_table[i].variable);
    for (; assignments && *assignments; assignments++) {
        const char *value;
        const struct option_spec *setting = settings_find(*assignments, &value);
        if (!setting)
            return error_set(error, -EINVAL,
                             "'%.200s' is not a setting; write it as in 'local-memory=1G', with a "
                             "flag that `farpage run --help` lists",
                             *assignments);
        texts[setting - settings_table] = value;
    }

    *settings = (struct settings){
        .store_numa_node = ANY_NUMA_NODE,
        .rdma_traffic_class = NO_TRAFFIC_CLASS,
        .fault_threads = settings_default_fault_threads(settings_count_cpus()),
        .spill = SPILL_DEFAULT,
        .server_timeout = DEFAULT_SERVER_TIMEOUT,
        .connect_timeout = DEFAULT_CONNECT_TIMEOUT,
        .waits_for_room = true,
    };
    const char *temporary = getenv("TMPDIR");
    if (temporary && *temporary && path_make_absolute(temporary, settings->spill_dir) < 0)
        settings->spill_dir[0] = '\0';
    for (size_t i = 0; i < settings_count; i++) {
        const struct option_spec *setting = &settings_table[i];
        const char *text = texts[i];
        if (!text || !*text)
            text = setting->default_value;
        int status =
            text ? option_apply(setting, SHORT_TEXT("--%s (%s)", setting->flag, setting->variable),
                                text, settings, error)
                 : 0;
        if (status < 0)
            return status;
    }
    return 0;
}

static bool is_unknown(const char *assignment)
{
    return starts_with(assignment, "FARPAGE_") && !starts_with(assignment, "FARPAGE_MEMSERVER_") &&
           !starts_with(assignment, "FARPAGE_INTERNAL_") &&
           !option_table_knows(settings_table, assignment);
}

void settings_warn_of_unknown_variables(void)
{
    for (char **assignment = environ; assignment && *assignment; assignment++) {
        if (is_unknown(*assignment))
            log_line(LOG_WARN,
                     "ignoring %.*s, which is not a setting; `farpage run --help` lists them",
                     (int)strcspn(*assignment, "="), *assignment);
    }
}
