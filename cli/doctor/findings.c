#include "findings.h"

#include "base/printable.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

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

json_t *findings_text(const char *text)
{
    size_t size = strlen(text) * strlen("\\xNN") + 1;
    char *copy = malloc(size);
    if (!copy)
        abort();
    json_t *string = json_string(printable_copy(copy, size, text));
    free(copy);
    return string;
}

__attribute__((format(printf, 1, 0))) static json_t *format_string(const char *format,
                                                                   va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        abort();
    json_t *string = findings_text(text);
    free(text);
    return string;
}

void findings_add(struct findings *findings, const char *check, enum verdict verdict,
                  const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    json_t *text = format_string(format, arguments);
    va_end(arguments);
    if (!findings->json)
        printf("%-*s %-*s %s\n", VERDICT_WIDTH, verdict_names[verdict], CHECK_WIDTH, check,
               json_string_value(text));
    json_array_append_new(findings->list, json_pack("{ss ss so}", "check", check, "verdict",
                                                    verdict_names[verdict], "text", text));
    findings->counts[verdict]++;
}

void findings_fix(struct findings *findings, const char *host, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    json_t *command = format_string(format, arguments);
    va_end(arguments);
    json_t *place = host ? findings_text(host) : NULL;
    if (!findings->json)
        printf("%*s run%s%s: %s\n", VERDICT_WIDTH + 1 + CHECK_WIDTH, "", host ? " on " : "",
               host ? json_string_value(place) : "", json_string_value(command));
    findings_detail(findings, json_pack("{so so*}", "fix", command, "fix_host", place));
}

void findings_detail(struct findings *findings, json_t *fields)
{
    json_object_update_new(json_array_get(findings->list, json_array_size(findings->list) - 1),
                           fields);
}

static const char *plural(unsigned count)
{
    return count == 1 ? "" : "s";
}

int findings_conclude(struct findings *findings)
{
    unsigned failures = findings->counts[VERDICT_FAILURE];
    unsigned warnings = findings->counts[VERDICT_WARNING];
    json_t *all = json_pack("{si sb so}", "schema_version", SCHEMA_VERSION, "ok", failures == 0,
                            "findings", findings->list);
    if (findings->json)
        json_dumpf(all, stdout, JSON_INDENT(2));
    else if (failures > 0)
        printf("\n%u failure%s would stop a job.", failures, plural(failures));
    else if (warnings > 0)
        printf("\nJobs can run, with %u warning%s.", warnings, plural(warnings));
    else
        printf("\nJobs can run.");
    putchar('\n');
    json_decref(all);
    return failures > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
