#include "findings.h"

#include "base/error.h"
#include "base/log.h"

#include <stdarg.h>
#include <stdlib.h>

enum {
    SCHEMA_VERSION = 1,
    VERDICT_WIDTH = 8,
    CHECK_WIDTH = 11,
};

static const char *const verdict_names[] = {
    [VERDICT_OK] = "ok",
    [VERDICT_NOTE] = "note",
    [VERDICT_WARNING] = "warning",
    [VERDICT_FAILURE] = "failure",
};

static bool is_json;
static json_t *list;
static unsigned counts[VERDICT_FAILURE + 1];
static _Thread_local struct error latest_line;
static _Thread_local bool is_new;

static void keep_line(const char *line, size_t length)
{
    const size_t prefix = strlen("farpage: ");
    error_set(&latest_line, 0, "%.*s", (int)(length - prefix - strlen("\n")), line + prefix);
    is_new = true;
}

void findings_begin(bool as_json)
{
    is_json = as_json;
    list = json_array();
    log_configure("farpage", LOG_INFO, keep_line);
}

const char *findings_take_log_line(void)
{
    const char *line = is_new ? latest_line.text : NULL;
    is_new = false;
    return line;
}

unsigned findings_count(enum verdict verdict)
{
    return counts[verdict];
}

__attribute__((format(printf, 1, 0))) static json_t *format_string(const char *format,
                                                                   va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        abort();
    json_t *string = json_text(text);
    free(text);
    return string;
}

json_t *findings_add(const char *check, enum verdict verdict, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    json_t *text = format_string(format, arguments);
    va_end(arguments);
    if (!is_json)
        printf("%-*s %-*s %s\n", VERDICT_WIDTH, verdict_names[verdict], CHECK_WIDTH, check,
               json_string_value(text));
    json_t *finding =
        json_pack("{ss ss so}", "check", check, "verdict", verdict_names[verdict], "text", text);
    json_array_append_new(list, finding);
    counts[verdict]++;
    return finding;
}

void findings_fix(const char *host, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    json_t *command = format_string(format, arguments);
    va_end(arguments);
    json_t *place = host ? json_text(host) : NULL;
    if (!is_json)
        printf("%*s run%s%s: %s\n", VERDICT_WIDTH + 1 + CHECK_WIDTH, "", host ? " on " : "",
               host ? json_string_value(place) : "", json_string_value(command));
    json_object_update_new(json_array_get(list, json_array_size(list) - 1),
                           json_pack("{so so*}", "fix", command, "fix_host", place));
}

static const char *plural(unsigned count)
{
    return count == 1 ? "" : "s";
}

int findings_conclude(void)
{
    unsigned failures = counts[VERDICT_FAILURE];
    unsigned warnings = counts[VERDICT_WARNING];
    if (is_json)
        json_print(stdout,
                   json_pack("{si sb sO}", "schema_version", SCHEMA_VERSION, "ok", failures == 0,
                             "findings", list),
                   0);
    else if (failures > 0)
        printf("\n%u failure%s would stop a job.\n", failures, plural(failures));
    else if (warnings > 0)
        printf("\nJobs can run, with %u warning%s.\n", warnings, plural(warnings));
    else
        puts("\nJobs can run.");
    json_decref(list);
    return failures > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
