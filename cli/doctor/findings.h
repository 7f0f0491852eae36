#pragma once

#include "options/json.h"

#include <stdbool.h>

enum verdict {
    VERDICT_OK,
    VERDICT_NOTE,
    VERDICT_WARNING,
    VERDICT_FAILURE, /* Only for what would stop a job. */
};

/* What the checks find is printed as it comes, or as JSON at the end. */
void findings_begin(bool as_json);

/*
 * The job's own code logs what it can live with, and such a line is kept to become a finding. This
 * gives the calling thread's latest once, or NULL. It lasts until the next.
 */
const char *findings_take_log_line(void);

/* Returns the finding's JSON, to which the caller may add. */
__attribute__((format(printf, 3, 4))) json_t *findings_add(const char *check, enum verdict verdict,
                                                           const char *format, ...);

/*
 * Gives the latest finding its command, to be run on `host`, or here if that is NULL. Anybody's
 * text in it must have been through shell_word().
 */
__attribute__((format(printf, 2, 3))) void findings_fix(const char *host, const char *format, ...);

unsigned findings_count(enum verdict verdict);

/* Prints the rest, frees them, and returns the exit status. */
int findings_conclude(void);
