#pragma once

#include "base/units.h"
#include "pattern.h"

#include <errno.h>
#include <farpage.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define check(condition) ((condition) ? (void)0 : give_up(#condition, __FILE__, __LINE__))
__attribute__((noreturn)) void give_up(const char *condition, const char *file, int line);

/* From the command line. The scenarios count on a budget of 32M. */
extern const char *const *settings;

/* A new region, or what malloc gives if the scenario's name was followed by "malloc". */
uint8_t *obtain(size_t bytes);
uint8_t *create(size_t bytes, farpage_region **region);

/* How many of the bytes lie in pages that the process has. `memory` starts a page. */
size_t local_bytes(const void *memory, size_t bytes);
void await_local(const void *memory, size_t bytes);
size_t count_agents(void);

void outgrow_the_budget(void);
void evict_and_prefetch(void);
void keep_local(void);
void hint_at_edges(void);
void hint_from_threads(void);
void share_the_budget(void);

void fail_and_try_again(void);
void report_failure(void);
void fork_without_the_shim(void);
void fork_under_the_shim(void);
void fork_among_idle_hints(void);
void discard_and_destroy(void);
void outlive_the_pager(void);
