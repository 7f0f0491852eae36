#pragma once

#include "contract/range_set.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What goes around each memory call, whether it comes by libc's function or by syscall(). */

/* However a range is about to go. True if its start was noted. */
bool before_unmap(struct range range);

/* Returns the flags to use. */
int before_mmap(uintptr_t address, size_t length, int protection, int flags);
void after_mmap(uintptr_t address, size_t length, int protection, int flags);

void before_munmap(uintptr_t address, size_t length);

/* Returns what after_mremap() needs as `was_noted`. After a failure, that takes the old range. */
bool before_mremap(uintptr_t address, size_t length, size_t new_length, int flags, uintptr_t to);
void after_mremap(uintptr_t address, size_t length, bool succeeded, bool was_noted);

/* Whether the call must go through attachment_protect(). */
bool protection_may_strand(long number, int protection);
void after_mprotect(uintptr_t address, size_t length, int protection);
void before_madvise(uintptr_t address, size_t length, int advice);
void after_madvise(uintptr_t address, size_t length, int advice);
/* ENOMEM says that the range has holes. The rest has taken the advice. */
void after_madvise_with_holes(uintptr_t address, size_t length, int advice);
void after_shmat(int segment, uintptr_t address, int flags);
void before_undoing_discard(void);

/* Pages the brk heap as it stands. */
void after_brk(uintptr_t end);
extern _Atomic uintptr_t covered_break;
