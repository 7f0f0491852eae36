#pragma once

#include "contract/range_set.h"

/* The one place that sorts a userfaultfd's answers. Whatever is not listed stops the job. */
enum install_outcome {
    INSTALL_DONE,
    INSTALL_LATER,     /* A layout event is unread, or was a moment ago. */
    INSTALL_PRESENT,   /* A page is there already. */
    INSTALL_UNMAPPED,  /* The range is not all inside one registered mapping. */
    INSTALL_DISCARDED, /* Some of the pages turned out to be, and have been forgotten. */
    INSTALL_GONE,      /* The process has ended. */
};

/*
 * Installs `count` pages, or the shared zero page where `bytes` is NULL, and if `wakes` wakes their
 * waiters.
 * The outcome is that of the first page after the `*installed` ones.
 */
enum install_outcome uffd_install(int uffd, uint64_t address, const uint8_t *bytes, uint32_t count,
                                  bool wakes, uint32_t *installed);
void uffd_wake(int uffd, struct range range);

/*
 * These two stand in for a page map that cannot be opened. The first installs the zero page unless
 * a marker or a page is there. The second is false if a pending event keeps it from telling.
 */
enum install_outcome uffd_fill_if_empty(int uffd, uint64_t address);
bool uffd_find_unregistered(int uffd, struct range range, struct range_set *found);

/* Makes a touch of a page that is lost raise SIGBUS. False: try again later. */
bool uffd_poison(int uffd, uint64_t address);

void uffd_unregister(int uffd, struct range range);

/* Events flow from any registered range. Faults come only from an armed one. */
bool uffd_register(int uffd, struct range range, bool armed);

/* True if every change of layout so far has been read from the descriptor. */
bool uffd_is_settled(int uffd);
