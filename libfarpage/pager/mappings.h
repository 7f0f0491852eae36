#pragma once

#include "contract/range_set.h"

/* What the kernel says about a process's memory, through its pagemap and smaps files. */

enum scan_kind {
    SCAN_REGISTERED,
    SCAN_FOREIGN, /* Mapped, but not registered. */
    SCAN_PRESENT, /* Those pages of registered ranges that the process has. */
};

/* Adds what it finds to `found`, and returns whether some of that is in huge pages. */
bool mappings_scan(int pagemap, struct range range, enum scan_kind kind, struct range_set *found);

/* Private anonymous mappings, by the flags that the kernel shows for them. */
struct mappings {
    struct range_set registered;
    struct range_set dontfork;
    struct range_set wipeonfork;
    struct range_set advised; /* For or against huge pages, as every fenced range is. */
};

/* It must be destroyed even if this fails. */
int mappings_read(int smaps, struct mappings *mappings);
void mappings_destroy(struct mappings *mappings);

/* An empty set that grows on the heap. */
struct range_set range_set_on_heap(void);
void range_set_free(struct range_set *set);
void range_set_add_all(struct range_set *set, const struct range_set *other);
void range_set_remove_all(struct range_set *set, const struct range_set *other);
void range_set_intersect(struct range_set *set, const struct range_set *other);
