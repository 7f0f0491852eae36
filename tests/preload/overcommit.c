/* Holding more than the machine has, which the kernel refuses if it sees one accounted mapping. */

#include "scenario.h"

#include <malloc.h>
#include <pthread.h>
#include <sys/sysinfo.h>

static size_t twice_the_machine(void)
{
    struct sysinfo machine;
    CHECK(sysinfo(&machine) == 0);
    return 2 * (machine.totalram + machine.totalswap) * machine.mem_unit;
}

struct piece {
    struct piece *previous;
    uint64_t words[31];
};

static void hold_and_fork(size_t piece_bytes)
{
    struct piece *first = NULL;
    struct piece *last = NULL;
    size_t count = twice_the_machine() / piece_bytes + 1;
    for (size_t i = 1; i <= count; i++) {
        struct piece *piece = malloc(piece_bytes);
        CHECK(piece);
        piece->previous = last;
        fill(piece->words, sizeof piece->words, i);
        last = piece;
        first = first ? first : piece;
    }
    send_far(first, sizeof *first);

    pid_t child = fork();
    CHECK(child >= 0);
    for (const struct piece *piece = last; piece; piece = piece->previous)
        CHECK(holds(piece->words, sizeof piece->words, count--));
    if (child == 0)
        _exit(count != 0);
    CHECK(count == 0 && outcome_of(child) == 0);
}

/* The long suite asks for pieces below glibc's mmap threshold. */
static size_t small_piece_bytes(void)
{
    const char *given = getenv("SCENARIO_PIECE_BYTES");
    return given ? strtoul(given, NULL, 10) : twice_the_machine() / 2048;
}

SCENARIO(fork_with_large_pieces)
{
    hold_and_fork(twice_the_machine() / 5);
}

SCENARIO(fork_with_small_pieces)
{
    hold_and_fork(small_piece_bytes());
}

SCENARIO(fork_with_small_pieces_on_the_brk_heap)
{
    CHECK(mallopt(M_MMAP_MAX, 0) == 1);
    hold_and_fork(small_piece_bytes());
}

static void *hold_in_thread(void *unused)
{
    CHECK(mallopt(M_MMAP_THRESHOLD, 32 * MIB) == 1);
    hold_and_fork(min_u64(small_piece_bytes(), 30 * MIB));
    return unused;
}

SCENARIO(fork_with_small_pieces_in_a_threads_arena)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, hold_in_thread, NULL) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
}

SCENARIO(single_blocks_larger_than_the_machine)
{
    size_t bytes = twice_the_machine();
    void *aligned;
    uint8_t *block = malloc(PIECE);
    CHECK(block);
    fill(block, PIECE, 1);
    errno = 0;
    uint8_t *grown = realloc(block, bytes);
    uint8_t *cleared = calloc(bytes, 1);
    CHECK(grown && cleared && posix_memalign(&aligned, 2 * MIB, bytes) == 0 && errno == 0);
    fill(grown + bytes - PIECE, PIECE, 2);
    send_far(grown + bytes - PIECE, PIECE);

    uint8_t *regrown = realloc(grown, 4 * bytes);
    CHECK(regrown && holds(regrown, PIECE, 1) && is_zero(cleared + bytes - PIECE, PIECE));
    check_in_child(regrown + bytes - PIECE, PIECE, 2);
    free(regrown);
    free(cleared);
    free(aligned);
}
