/* What finds a job's members in /proc, and the environment that keeps a child among them. */
#include "files.h"

#include "attach/join/environment.h"
#include "attach/join/text.h"
#include "contract/ticket.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_ENTRIES = 32
};

static bool check_record(const char *record, const void *separator)
{
    assert(strlen(record) < PROCFS_RECORD_BYTES && !strchr(record, *(const char *)separator));
    return false;
}

static void try_procfs(void)
{
    struct procfs_stat stat;
    if (procfs_read_stat(AT_FDCWD, "stat", &stat))
        assert(strnlen(stat.name, sizeof stat.name) < sizeof stat.name);
    long length;
    struct input content;
    procfs_find(AT_FDCWD, "maps", '\n', check_record, "\n", &length);
    assert(files_find("maps", &content) ? length == (long)content.size : length < 0);
}

struct attempt {
    struct job_marks marks;
    enum program_kind kind;
};

static int is_same(char *const environment[], const void *expected)
{
    return environment == expected;
}

static int check_environment(char *const environment[], const void *context)
{
    const struct attempt *attempt = context;
    bool has_ticket = text_find_variable(environment, TICKET_VARIABLE);
    bool has_shim = false;
    for (char *const *entry = environment; *entry; entry++)
        has_shim |= strncmp(*entry, "LD_PRELOAD=", 11) == 0 && strstr(*entry, SHIM_NAME);
    assert(attempt->kind != PROGRAM_PAGED || (has_ticket && has_shim));
    assert(attempt->kind != PROGRAM_OUTSIDE || !has_ticket);
    /* A second pass finds nothing to do. */
    return environment_adapt(environment, &attempt->marks, attempt->kind, is_same, environment);
}

static void try_environment(char *text)
{
    char *environment[MOST_ENTRIES + 1] = {NULL};
    for (size_t i = 0; text && i < MOST_ENTRIES; i++)
        environment[i] = strsep(&text, "\n");
    for (enum program_kind kind = PROGRAM_PAGED; kind <= PROGRAM_OUTSIDE; kind++) {
        for (int spaced = 0; spaced < 2; spaced++) {
            struct attempt attempt = {
                {spaced ? "/a b/" SHIM_NAME : "/a/" SHIM_NAME, TICKET_VARIABLE "=1"}, kind};
            int is_settled =
                environment_adapt(environment, &attempt.marks, kind, check_environment, &attempt);
            assert(is_settled);
        }
    }
}

void fuzz(struct input input)
{
    char *text = input_text(files_mount(input));
    try_procfs();
    try_environment(text);
    free(text);
}
