#include "base/units.h"
#include "options/help.h"
#include "scratch.h"
#include "settings/settings.h"
#include "settings/table.h"

#include <criterion/criterion.h>
#include <ctype.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char logged[4096];

static void keep_line(const char *line, size_t length)
{
    snprintf(strchr(logged, '\0'), sizeof logged - strlen(logged), "%.*s", (int)length, line);
}

static void start_clean(void)
{
    clearenv();
    log_configure("farpage", LOG_WARN, keep_line);
    scratch_enter();
}

TestSuite(settings, .init = start_clean, .fini = scratch_leave);

static struct settings loaded(void)
{
    struct settings settings;
    struct error error;
    int status = settings_load(&settings, &error);
    cr_assert_eq(status, 0, "%s", error.text);
    return settings;
}

static void expect_text(const char *text, const char *part)
{
    cr_expect_not_null(strstr(text, part), "'%s' is missing from: %s", part, text);
}

static struct error refusal(const char *variable, const char *value)
{
    struct settings settings;
    struct error error = {""};
    setenv(variable, value, 1);
    cr_expect_lt(settings_load(&settings, &error), 0, "%s=%s", variable, value);
    unsetenv(variable);
    return error;
}

static void expect_refusal(const char *variable, const char *value, const char *advice)
{
    struct error error = refusal(variable, value);
    expect_text(error.text, advice);
}

static void expect_defaults(void)
{
    struct settings settings = loaded();
    cr_expect_eq(settings.local_memory, 0);
    cr_expect_eq(settings.servers.count, 0);
    cr_expect_eq(settings.max_far_memory, 0);
    cr_expect_eq(settings.store_numa_node, ANY_NUMA_NODE);
    cr_expect_eq(settings.compress, COMPRESS_AUTO);
    cr_expect(settings.prefetch);
    cr_expect_eq(settings_prefetch_pages(&settings, 255 * MIB / PAGE_BYTES), 32);
    cr_expect_eq(settings_prefetch_pages(&settings, 256 * MIB / PAGE_BYTES), 64);
    cr_expect_eq(settings_prefetch_pages(&settings, 64 * GIB / PAGE_BYTES), 128);
    cr_expect_eq(settings.queue_depth, 64);
    cr_expect(settings.fault_threads >= 2 && settings.fault_threads <= 4);
    cr_expect_eq(settings.server_timeout, 30 * 60 * SECOND);
    cr_expect_eq(settings.connect_timeout, 30 * SECOND);
    cr_expect_str_empty(settings.stats);
    cr_expect_eq(settings.log, LOG_WARN);
}

Test(settings, unset_and_empty_variables_give_the_defaults)
{
    expect_defaults();
    for (size_t i = 0; i < settings_count; i++)
        setenv(settings_table[i].variable, "", 1);
    expect_defaults();
}

Test(settings, one_cpu_still_gets_two_fault_threads)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(sched_getcpu(), &cpus);
    cr_assert_eq(sched_setaffinity(0, sizeof cpus, &cpus), 0);
    cr_expect_eq(loaded().fault_threads, 2);
}

Test(settings, each_variable_reaches_its_field)
{
    setenv("FARPAGE_LOCAL_MEMORY", "16M", 1);
    setenv("FARPAGE_SERVERS", "node7, node8", 1);
    setenv("FARPAGE_MAX_FAR_MEMORY", " 1 GiB ", 1);
    setenv("FARPAGE_REDUNDANCY", "None", 1);
    setenv("FARPAGE_ENCRYPT", "off", 1);
    setenv("FARPAGE_COMPRESS", " ON ", 1);
    setenv("FARPAGE_PREFETCH", "off", 1);
    setenv("FARPAGE_PREFETCH_PAGES", "256", 1);
    setenv("FARPAGE_QUEUE_DEPTH", "1", 1);
    setenv("FARPAGE_FAULT_THREADS", "7", 1);
    setenv("FARPAGE_SERVER_TIMEOUT", "2min", 1);
    setenv("FARPAGE_STATS", "/dev/null", 1);
    setenv("FARPAGE_LOG", "quiet", 1);

    struct settings settings = loaded();
    cr_expect_eq(settings.local_memory, 16 * MIB);
    cr_expect_eq(settings.servers.count, 2);
    cr_expect_eq(settings.max_far_memory, GIB);
    cr_expect_eq(settings.compress, COMPRESS_ON);
    cr_expect_not(settings.prefetch);
    cr_expect_eq(settings_prefetch_pages(&settings, 0), 256);
    cr_expect_eq(settings.queue_depth, 1);
    cr_expect_eq(settings.fault_threads, 7);
    cr_expect_eq(settings.server_timeout, 120 * SECOND);
    cr_expect_str_eq(settings.stats, "/dev/null");
    cr_expect_eq(settings.log, LOG_ERROR);
}

Test(settings, every_refusal_names_the_flag_the_variable_and_the_value)
{
    for (size_t i = 0; i < settings_count; i++) {
        /* Any short text is a name, and a key file or a disk is not opened until the store is. */
        if (strstr("job-name key-file spill-dir", settings_table[i].flag))
            continue;
        const struct option_spec *setting = &settings_table[i];
        struct error error = refusal(setting->variable, "no/such?value");
        char start[128];
        snprintf(start, sizeof start, "--%s (%s) 'no/such?value': ", setting->flag,
                 setting->variable);
        expect_text(error.text, start);
    }
}

Test(settings, a_long_value_does_not_crowd_out_the_remedy)
{
    char value[2 * PATH_MAX] = "";
    memset(value, 'x', sizeof value - 1);
    expect_refusal("FARPAGE_LOCAL_MEMORY", value, "such as 512M");
    expect_refusal("FARPAGE_SERVERS", value, "at most 255");
    expect_refusal("FARPAGE_STATS", value, "too long");
}

Test(settings, values_out_of_range_are_refused)
{
    expect_refusal("FARPAGE_LOCAL_MEMORY", "16777215", "at least 16 MiB");
    expect_refusal("FARPAGE_LOCAL_MEMORY", "512", "512 B is too little");
    expect_refusal("FARPAGE_MAX_FAR_MEMORY", "0", "at least 1 MiB");
    expect_refusal("FARPAGE_PREFETCH_PAGES", "257", "from 1 to 256");
    expect_refusal("FARPAGE_QUEUE_DEPTH", "0", "from 1 to 1024");
    expect_refusal("FARPAGE_FAULT_THREADS", "65", "from 1 to 64");
    expect_refusal("FARPAGE_SERVER_TIMEOUT", "0", "at least 100 ms");
    expect_refusal("FARPAGE_PREFETCH", "once", "on or off");
    expect_refusal("FARPAGE_REDUNDANCY", "4+2x", "such as 4+2");
    expect_refusal("FARPAGE_REDUNDANCY", "0+1", "from 1 to 16");
    expect_refusal("FARPAGE_REDUNDANCY", "4+0", "from 1 to 8");
    expect_refusal("FARPAGE_REDUNDANCY", "17+2", "from 1 to 16");
    expect_refusal("FARPAGE_REDUNDANCY", " Mirror ", "needs 2 servers");
    expect_refusal("FARPAGE_REDUNDANCY", "4 + 2", "needs 6 servers");
    expect_refusal("FARPAGE_CODER", "gpu", "auto, cpu or cuda");
}

Test(settings, a_key_turns_encryption_on_unless_it_is_turned_off)
{
    cr_expect_not(loaded().encrypt);
    cr_assert_eq(chdir("/usr"), 0);
    setenv("FARPAGE_KEY_FILE", "pool.key", 1);
    cr_expect(loaded().encrypt);
    struct settings settings = loaded();
    cr_expect_str_eq(settings.key_file, "/usr/pool.key");
    setenv("FARPAGE_ENCRYPT", "off", 1);
    cr_expect_not(loaded().encrypt);
}

Test(settings, a_job_name_is_any_text_up_to_its_limit)
{
    char name[MAX_JOB_NAME_BYTES + 2] = " \"a\"\n\xff";
    memset(name + strlen(name), 'x', MAX_JOB_NAME_BYTES - strlen(name));
    setenv("FARPAGE_JOB_NAME", name, 1);
    struct settings settings = loaded();
    cr_expect_str_eq(settings.job_name, name);
    name[MAX_JOB_NAME_BYTES] = 'x';
    expect_refusal("FARPAGE_JOB_NAME", name, "at most 127 bytes");
}

Test(settings, the_numa_node_must_exist_and_excludes_servers)
{
    if (access("/sys/devices/system/node/node0", F_OK) < 0)
        cr_skip_test("this machine shows no NUMA node 0");
    expect_refusal("FARPAGE_STORE_NUMA_NODE", "1023", "no such NUMA node");
    setenv("FARPAGE_STORE_NUMA_NODE", "0", 1);
    cr_expect_eq(loaded().store_numa_node, 0);
    expect_refusal("FARPAGE_SERVERS", "node7", "leave out this setting or --servers");
}

Test(settings, the_stats_path_becomes_absolute_and_is_not_created)
{
    char directory[PATH_MAX];
    char expected[2 * PATH_MAX];
    cr_assert_not_null(getcwd(directory, sizeof directory));
    snprintf(expected, sizeof expected, "%s/my stats.json", directory);
    setenv("FARPAGE_STATS", "my stats.json", 1);
    struct settings settings = loaded();
    cr_expect_str_eq(settings.stats, expected);
    cr_expect_neq(access(expected, F_OK), 0);
}

Test(settings, an_existing_stats_file_is_not_truncated)
{
    struct stat file;
    scratch_write("stats.json", "{}");
    setenv("FARPAGE_STATS", "stats.json", 1);
    loaded();
    cr_assert_eq(stat("stats.json", &file), 0);
    cr_expect_eq(file.st_size, 2);
}

Test(settings, a_stats_path_that_cannot_be_a_file_is_refused)
{
    scratch_write("file", "");
    expect_refusal("FARPAGE_STATS", ".", "Is a directory");
    expect_refusal("FARPAGE_STATS", "missing/", "No such file");
    expect_refusal("FARPAGE_STATS", "missing/stats.json", "No such file");
    expect_refusal("FARPAGE_STATS", "file/stats.json", "Not a directory");
}

Test(settings, only_unknown_variables_get_a_warning)
{
    setenv("FARPAGE_LOG", "warn", 1);
    setenv("FARPAGE_MEMSERVER_CAPACITY", "1G", 1);
    setenv("FARPAGE_INTERNAL_ANYTHING", "1", 1);
    setenv("FARPAGES", "1", 1);
    settings_warn_of_unknown_variables();
    cr_expect_str_empty(logged);

    setenv("FARPAGE_SERVER", "node7", 1);
    setenv("FARPAGE_LOGS", "info", 1);
    loaded();
    cr_expect_str_empty(logged);
    settings_warn_of_unknown_variables();
    expect_text(logged, "ignoring FARPAGE_SERVER,");
    expect_text(logged, "ignoring FARPAGE_LOGS,");
}

Test(settings, a_flag_and_its_variable_have_the_same_name)
{
    for (size_t i = 0; i < settings_count; i++) {
        char variable[64];
        snprintf(variable, sizeof variable, "FARPAGE_%s", settings_table[i].flag);
        for (char *at = variable; *at; at++)
            *at = (char)(*at == '-' ? '_' : toupper((unsigned char)*at));
        cr_expect_str_eq(variable, settings_table[i].variable);
    }
}

static void expect_every_setting(const char *text)
{
    for (size_t i = 0; i < settings_count; i++) {
        char flag[64];
        snprintf(flag, sizeof flag, "--%s ", settings_table[i].flag);
        expect_text(text, flag);
        expect_text(text, settings_table[i].variable);
    }
}

Test(settings, the_help_lists_every_setting)
{
    char help[8192] = "";
    FILE *out = fmemopen(help, sizeof help, "w");
    cr_assert_not_null(out);
    help_print(&(struct command){"run", "", "", .exported = settings_table}, out);
    fclose(out);
    expect_every_setting(help);
    expect_text(help, "-m, --local-memory SIZE");
}

Test(settings, the_manual_lists_every_setting)
{
    char manual[32768] = "";
    FILE *file = fopen(SETTINGS_MANUAL, "re");
    cr_assert_not_null(file);
    cr_assert_gt(fread(manual, 1, sizeof manual - 1, file), 0);
    fclose(file);
    expect_every_setting(manual);
}
