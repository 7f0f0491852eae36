#pragma once

/*
 * A scenario is a short function that exits with 0 if memory behaved as the kernel promises. It
 * runs under farpage and, with SCENARIO_NATIVE set, without it, which checks the scenario itself.
 *
 *   PROGRAM --list     PROGRAM NAME
 */

#include "base/units.h"
#include "pattern.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* What the scripts give a job, and the size of a typical piece of far memory. */
#define BUDGET_BYTES (16 * MIB)
#define PIECE (256 * KIB)

#define READ_WRITE (PROT_READ | PROT_WRITE)
#define PRIVATE_ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

struct scenario {
    const char *name;
    void (*run)(void);
    struct scenario *next;
};
void scenario_register(struct scenario *scenario);

#define SCENARIO(name)                                             \
    static void name(void);                                        \
    __attribute__((constructor)) static void register_##name(void) \
    {                                                              \
        static struct scenario entry = {#name, name, NULL};        \
        scenario_register(&entry);                                 \
    }                                                              \
    static void name(void)

#define CHECK(condition) ((condition) ? (void)0 : scenario_fail(__FILE__, __LINE__, #condition))
__attribute__((noreturn)) void scenario_fail(const char *file, int line, const char *condition);
__attribute__((noreturn)) void scenario_skip(const char *reason);

bool is_native(void);
extern int errno_at_main;

/* Each page has contents of its own, so that one which lands in the wrong place is noticed. */
void fill(void *memory, size_t bytes, uint64_t seed);
bool holds(const void *memory, size_t bytes, uint64_t seed);
bool is_zero(const void *memory, size_t bytes);
/* The seed of what lies `offset` bytes into memory that was filled with `seed`. */
uint64_t seed_at(uint64_t seed, size_t offset);

size_t resident_pages(const void *memory, size_t bytes);
bool is_mapped(const void *memory);

/* Touches other memory until mincore() shows none of these pages, and then some more. */
void send_far(const void *memory, size_t bytes);
/* Touches twice the budget, so that whatever can leave does. */
void press(void);

uint8_t *map_filled(size_t bytes, uint64_t seed);
uint8_t *map_far(size_t bytes, uint64_t seed);

/* The child's exit status, or minus the signal that ended it. */
int outcome_of(pid_t child);
/* Forks a child that finds `seed` there, and waits for it. */
void check_in_child(const void *memory, size_t bytes, uint64_t seed);

/* A system call that passes through no function of libc. It returns -errno. */
long inline_syscall(long number, long a, long b, long c, long d, long e, long f);
