#pragma once

#include <jansson.h>
#include <stdbool.h>

enum verdict {
    VERDICT_OK,
    VERDICT_NOTE,
    VERDICT_WARNING,
    VERDICT_FAILURE, /* Only for what would stop a job. */
};

/* What the checks have found. Text is printed as it comes, and JSON at the end. */
struct findings {
    bool json;
    json_t *list;
    unsigned counts[VERDICT_FAILURE + 1];
};

__attribute__((format(printf, 4, 5))) void findings_add(struct findings *findings,
                                                        const char *check, enum verdict verdict,
                                                        const char *format, ...);

/*
 * Gives the latest finding its command, to be run on `host`, or here if that is NULL. Anybody's
 * text in it must have been through shell_word().
 */
__attribute__((format(printf, 3, 4))) void findings_fix(struct findings *findings, const char *host,
                                                        const char *format, ...);

/* Anybody's bytes as a printable JSON string. */
json_t *findings_text(const char *text);

/* Adds fields to the latest finding's JSON, and takes them over. */
void findings_detail(struct findings *findings, json_t *fields);

/* Prints the rest, frees them, and returns the exit status. */
int findings_conclude(struct findings *findings);
