/*
 * usage: churn MIB SEED [--noise]
 *
 * Threads check and rewrite pages at random, and now and then a forked child checks its snapshot,
 * until the file `stop` exists. Then every page is checked. The file `progress` grows by a byte
 * for each round. With --noise no page compresses. Status 1 means that it read a wrong byte.
 */

#include "base/units.h"
#include "pattern.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    THREADS = 2,
    TOUCHES_PER_ROUND = 500,
    ROUNDS_PER_FORK = 8,
    LONGEST_RUN = 100,
    STATUS_WRONG_BYTE = 1,
    STATUS_CANNOT_RUN = 2,
};

/* Each thread has pages of its own. */
struct share {
    pthread_t thread;
    uint64_t random;
    uint8_t *memory;
    uint64_t *seeds;
};

static uint64_t pages_each;
static bool only_noise;
static int progress;

static size_t noisy_bytes(uint64_t seed)
{
    return only_noise || seed % 3 ? PAGE_BYTES : 8 + (seed >> 8) % (PAGE_BYTES / 8) * 8;
}

static void write_page(struct share *share, uint64_t page)
{
    uint64_t seed = share->seeds[page] = pattern_random(&share->random);
    memset(share->memory + page * PAGE_BYTES, 0, PAGE_BYTES);
    pattern_fill(share->memory + page * PAGE_BYTES, noisy_bytes(seed), seed);
}

static void check_page(const struct share *share, uint64_t page)
{
    static const uint8_t zeros[PAGE_BYTES];
    const uint8_t *bytes = share->memory + page * PAGE_BYTES;
    size_t noisy = noisy_bytes(share->seeds[page]);
    if (pattern_holds(bytes, noisy, share->seeds[page]) &&
        memcmp(bytes + noisy, zeros, PAGE_BYTES - noisy) == 0)
        return;
    fprintf(stderr, "churn: wrong byte in page %llu\n", (unsigned long long)page);
    _exit(STATUS_WRONG_BYTE);
}

/* Mostly single pages, and some runs that are long enough to be prefetched. */
static void play_round(struct share *share)
{
    for (uint64_t touches = 0; touches < TOUCHES_PER_ROUND;) {
        uint64_t page = pattern_random(&share->random) % pages_each;
        uint64_t choice = pattern_random(&share->random);
        uint64_t end = min_u64(page + (choice % 64 == 0 ? LONGEST_RUN : 1), pages_each);
        for (; page < end; page++, touches++) {
            check_page(share, page);
            if ((choice >> 8) % 2)
                write_page(share, page);
        }
    }
}

/* The parent overwrites pages while the child still wants the old ones. */
static void play_round_beside_a_child(struct share *share)
{
    pid_t child = fork();
    play_round(share);
    if (child == 0)
        _exit(EXIT_SUCCESS);
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) != child || status != 0) {
        fprintf(stderr, "churn: a child has failed, with status %#x\n", status);
        _exit(WIFEXITED(status) && status != 0 ? WEXITSTATUS(status) : STATUS_CANNOT_RUN);
    }
}

static void *play(void *argument)
{
    struct share *share = argument;
    for (uint64_t round = 1; access("stop", F_OK) != 0; round++) {
        (round % ROUNDS_PER_FORK ? play_round : play_round_beside_a_child)(share);
        if (write(progress, ".", 1) != 1)
            _exit(STATUS_CANNOT_RUN);
    }
    for (uint64_t page = 0; page < pages_each; page++)
        check_page(share, page);
    return NULL;
}

int main(int argc, char **argv)
{
    static struct share shares[THREADS];
    only_noise = argc == 4 && strcmp(argv[3], "--noise") == 0;
    pages_each =
        argc == 3 + only_noise ? strtoull(argv[1], NULL, 10) * MIB / PAGE_BYTES / THREADS : 0;
    progress = open("progress", O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0644);
    if (pages_each == 0 || progress < 0) {
        fputs("usage: churn MIB SEED [--noise]\n", stderr);
        return STATUS_CANNOT_RUN;
    }
    for (struct share *share = shares; share < shares + THREADS; share++) {
        share->random = strtoull(argv[2], NULL, 10) * THREADS + (uint64_t)(share - shares);
        share->memory = aligned_alloc(PAGE_BYTES, pages_each * PAGE_BYTES);
        share->seeds = calloc(pages_each, sizeof *share->seeds);
        if (!share->memory || !share->seeds)
            return STATUS_CANNOT_RUN;
        for (uint64_t page = 0; page < pages_each; page++)
            write_page(share, page);
    }
    for (size_t i = 0; i < THREADS; i++)
        if (pthread_create(&shares[i].thread, NULL, play, &shares[i]) != 0)
            return STATUS_CANNOT_RUN;
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(shares[i].thread, NULL);
    puts("every page holds");
    return EXIT_SUCCESS;
}
