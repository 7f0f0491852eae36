#pragma once

#include "contract/range_set.h"

#include <sys/types.h>

/* What the kernel says about a process's memory, through its pagemap and smaps files. */

/* Opens the one called `name`. Negative if that fails. */
int mappings_open(pid_t process, const char *name);

enum scan_kind {
    SCAN_REGISTERED,
    SCAN_FOREIGN, /* Mapped, but not registered. */
    SCAN_PRESENT, /* Those pages of registered ranges that the process has. */
    SCAN_MARKED,  /* Their markers. */
    SCAN_SWAPPED, /* Their entries for no page in RAM: markers, guards and swapped pages. */
    SCAN_EMPTY,   /* Where they have no entry at all. */
};

/* Adds what it finds to `found`, and returns whether some of that is in huge pages. */
bool mappings_scan(int pagemap, struct range range, enum scan_kind kind, struct range_set *found);

enum mapping_trait {
    MAPPING_ANONYMOUS = 1 << 0, /* And private. */
    MAPPING_SPECIAL = 1 << 1,   /* A driver's or the kernel's own, or sealed: it takes no advice. */
    MAPPING_REGISTERED = 1 << 2,
    MAPPING_DONTFORK = 1 << 3,
    MAPPING_WIPEONFORK = 1 << 4,
    MAPPING_ADVISED = 1 << 5, /* For or against huge pages, as every fenced one is. */
    MAPPING_EXECUTABLE = 1 << 6,
    MAPPING_NOHUGEPAGE = 1 << 7,
    MAPPING_NORESERVE = 1 << 8,
    MAPPING_BRK = 1 << 9,
    MAPPING_GROWSDOWN = 1 << 10,
    MAPPING_FAULTS = 1 << 11, /* Registered for missing pages, as by the program itself. */
};

struct mappings {
    struct mapping {
        struct range range;
        uint32_t traits;
    } * items;
    size_t count;
};

/* Free them even if this fails. */
int mappings_read(int smaps, struct mappings *mappings);
void mappings_free(struct mappings *mappings);

/* Its range is empty if none lies at `address`. */
struct mapping mappings_find(const struct mappings *mappings, uint64_t address);

/* A new set of those that have all the `required` traits and none of the `forbidden` ones. */
struct range_set mappings_select(const struct mappings *mappings, uint32_t required,
                                 uint32_t forbidden);

/* Takes those mappings out of `set`. */
void mappings_exclude(const struct mappings *mappings, uint32_t required, uint32_t forbidden,
                      struct range_set *set);

/* An empty set that grows on the heap. */
struct range_set range_set_on_heap(void);
void range_set_free(struct range_set *set);
void range_set_add_within(struct range_set *set, const struct range_set *other, struct range range);
void range_set_add_all(struct range_set *set, const struct range_set *other);
void range_set_remove_all(struct range_set *set, const struct range_set *other);
void range_set_intersect(struct range_set *set, const struct range_set *other);

/* The types of variables that are freed as their block ends. */
#define SCOPED_RANGE_SET __attribute__((cleanup(range_set_free))) struct range_set
#define SCOPED_MAPPINGS __attribute__((cleanup(mappings_free))) struct mappings
