#pragma once

#include "job/coredump/away_pages.h"
#include "job/coredump/core_file.h"

/*
 * Fills the holes that the kernel left in a core. A segment is hidden from the start until its
 * pages are in, so whatever stops the work, what can still be read is right.
 */
struct completion {
    struct core_file core;
    struct away_pages pages;
    uint64_t staging; /* The address of the agent's. */
    uint64_t limit;   /* On the bytes that the file may take. */
};

/* Adds a page that may have been installed before the dump reached it, or after. */
void completion_add_doubtful(struct completion *completion, const struct away_page *page);

/* Quick, and needs no server. */
int completion_begin(struct completion *completion, struct error *error);
int completion_finish(struct completion *completion, struct error *error);

/* For when it is not known which pages were away: hides every segment that may have had one. */
void completion_give_up(const struct core_file *core);
