#include "ops/exposition.h"

#include "base/units.h"
#include "options.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#define BAD "\xef\xbf\xbd"

static struct counters no_counts;

static void expect_lines(const struct metrics_snapshot *metrics_snapshot, const char *const *lines)
{
    char *text;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    cr_assert_eq(exposition_write(metrics_snapshot, out), 0);
    fclose(out);
    for (; *lines; lines++) {
        char whole[1024];
        snprintf(whole, sizeof whole, "\nfarpage_memserver_%s\n", *lines);
        cr_assert_not_null(strstr(text, whole), "no %s in %s", *lines, text);
    }
    free(text);
}

static void expect_label(const char *title, const char *label)
{
    struct wire_job job = {.name = "[::1]:5", .held = 7};
    memcpy(job.title, title, strnlen(title, sizeof job.title));
    char line[512];
    snprintf(line, sizeof line, "job_held_bytes{name=\"%s\",client=\"[::1]:5\"} 7", label);
    expect_lines(
        &(struct metrics_snapshot){.server_usage.jobs = 1, .jobs = &job, .counters = &no_counts},
        (const char *[]){line, NULL});
}

Test(exposition, a_name_cannot_end_its_label_or_its_line)
{
    expect_label("a\"} 1\nup{b=\"\\", "a\\\"} 1\\nup{b=\\\"\\\\");
    expect_label("%s%n\t\r#", "%s%n\t\r#");
    expect_label("", "");
}

Test(exposition, utf8_is_kept_and_other_bytes_are_replaced)
{
    expect_label("\xc2\x80 \xe2\x82\xac \xf4\x8f\xbf\xbf",
                 "\xc2\x80 \xe2\x82\xac \xf4\x8f\xbf\xbf");
    expect_label("caf\xe9\"", "caf" BAD "\\\"");
    expect_label("\xc0\xa2", BAD BAD);
    expect_label("\xed\xa0\x80", BAD BAD BAD);
    expect_label("\xf4\x90\x80\x80", BAD BAD BAD BAD);
    expect_label("\xe2\x82", BAD BAD);
}

Test(exposition, jobs_with_one_name_and_one_address_stay_apart)
{
    const struct wire_job jobs[] = {
        {.name = "h:1", .title = "sort", .held = 1, .presence = WIRE_HUNG_UP},
        {.name = "h:2", .title = "sort", .held = 2},
        {.name = "h:1", .title = "sort", .held = 3},
    };
    const char *const lines[] = {
        "job_held_bytes{name=\"sort\",client=\"h:1\"} 1",
        "job_held_bytes{name=\"sort\",client=\"h:2\"} 2",
        "job_held_bytes{name=\"sort\",client=\"h:1#2\"} 3",
        "job_presence{name=\"sort\",client=\"h:1\",state=\"connected\"} 0",
        "job_presence{name=\"sort\",client=\"h:1\",state=\"hung_up\"} 1",
        "job_presence{name=\"sort\",client=\"h:1#2\",state=\"connected\"} 1",
        NULL,
    };
    expect_lines(&(struct metrics_snapshot){.server_usage = {.jobs = 2, .lost_jobs = 1},
                                            .jobs = jobs,
                                            .counters = &no_counts},
                 lines);
}

Test(exposition, every_number_of_the_counters_is_shown)
{
    enum {
        FIRST_VALUE = 7000
    };
    struct counters counts;
    _Atomic uint64_t *numbers = (_Atomic uint64_t *)&counts;
    for (size_t i = 0; i < sizeof counts / sizeof *numbers; i++)
        numbers[i] = FIRST_VALUE + i;

    char text[8 * KIB];
    FILE *out = fmemopen(text, sizeof text, "w");
    cr_assert_eq(exposition_write(&(struct metrics_snapshot){.counters = &counts}, out), 0);
    fclose(out);
    for (size_t i = 0; i < sizeof counts / sizeof *numbers; i++) {
        char ending[32];
        snprintf(ending, sizeof ending, " %zu\n", FIRST_VALUE + i);
        cr_expect_not_null(strstr(text, ending), "field %zu of the tally has no metric", i);
    }
}

Test(metrics, have_a_default_port_of_their_own)
{
    struct address address;
    struct error error;
    cr_assert_eq(metrics_parse_address(" [::1]\r\n", &address, &error), 0);
    cr_assert_eq(address.port, 9407);
    cr_assert_eq(metrics_parse_address("localhost:7407", &address, &error), 0);
    cr_assert_eq(address.port, 7407);
}
