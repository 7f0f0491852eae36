/*
 * Inline remaps of the same addresses by two threads. The pager is stopped while they begin, so
 * that the first event of the second thread overtakes the remap event of the first.
 */

#include "scenario.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/shm.h>

enum {
    ROUNDS = 24,
    MOVE = MREMAP_MAYMOVE | MREMAP_FIXED,
    MOST_STEPS = 2
};
#define BYTES (4 * PAGE_BYTES)
#define DISCARD SIZE_MAX /* As `new_bytes`: MADV_DONTNEED. */
#define ROOM_BYTES (16 * BYTES)

struct step {
    uint8_t *from;
    size_t bytes;
    size_t new_bytes;
    uint8_t *to; /* NULL: munmap() if `new_bytes` is 0, and otherwise growth in place. */
};

struct racer {
    struct step steps[MOST_STEPS];
    bool is_slow;
    bool blocks_signals; /* Then farpage cannot pause it between its steps. */
    int move_flags;
    pthread_t thread;
    _Atomic pid_t id;
    _Atomic bool go;
};

static void take_step(const struct step *step, int move_flags)
{
    long result =
        step->new_bytes == DISCARD ? inline_syscall(SYS_madvise, (long)step->from,
                                                    (long)step->bytes, MADV_DONTNEED, 0, 0, 0)
        : step->new_bytes == 0
            ? inline_syscall(SYS_munmap, (long)step->from, (long)step->bytes, 0, 0, 0, 0)
            : inline_syscall(SYS_mremap, (long)step->from, (long)step->bytes, (long)step->new_bytes,
                             step->to ? MOVE | move_flags : 0, (long)step->to, 0);
    CHECK(result >= 0);
}

static void block_signals_inline(void)
{
    inline_syscall(SYS_rt_sigprocmask, SIG_SETMASK, (long)&(uint64_t){UINT64_MAX}, 0,
                   sizeof(uint64_t), 0, 0);
}

static void *run(void *argument)
{
    struct racer *racer = argument;
    struct racer own = {.steps = {racer->steps[0], racer->steps[1]},
                        .move_flags = racer->move_flags};
    /* Such a thread waits for its turn when it is woken. */
    if (racer->is_slow)
        sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    if (racer->blocks_signals)
        block_signals_inline();
    racer->id = gettid();
    while (!racer->go)
        usleep(100);
    for (size_t i = 0; i < MOST_STEPS && own.steps[i].from; i++)
        take_step(&own.steps[i], own.move_flags);
    return NULL;
}

static void signal_pager(int signal)
{
    if (is_native())
        return;
    static pid_t pager;
    if (pager == 0) {
        char text[16] = "";
        FILE *file = fopen("pager.pid", "r");
        CHECK(file && fgets(text, sizeof text, file) && fclose(file) == 0);
        pager = (pid_t)strtol(text, NULL, 10);
    }
    CHECK(pager > 0 && kill(pager, signal) == 0);
}

static bool is_held_up(const struct racer *racer)
{
    char text[64];
    snprintf(text, sizeof text, "/proc/self/task/%d/wchan", racer->id);
    int file = open(text, O_RDONLY);
    if (file < 0)
        return true;
    memset(text, 0, sizeof text);
    bool waits = read(file, text, sizeof text - 1) > 0 && strstr(text, "userfault");
    CHECK(close(file) == 0);
    return waits;
}

/* Each is let go once the one before it waits for the pager, or is done. */
static void race(struct racer *racers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        CHECK(pthread_create(&racers[i].thread, NULL, run, &racers[i]) == 0);
        while (!racers[i].id)
            usleep(100);
    }
    signal_pager(SIGSTOP);
    for (size_t i = 0; i < count; i++) {
        racers[i].go = true;
        while (!is_held_up(&racers[i]))
            usleep(100);
    }
    signal_pager(SIGCONT);
    for (size_t i = 0; i < count; i++)
        CHECK(pthread_join(racers[i].thread, NULL) == 0);
}

/* A place in the room is not paged until it is filled, and no other mapping lands there. */
static uint8_t *map_rooms(size_t count)
{
    uint8_t *rooms = mmap(NULL, count * ROOM_BYTES, PROT_NONE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(rooms != MAP_FAILED);
    return rooms;
}

static void fill_place(uint8_t *place, uint64_t seed)
{
    CHECK(mmap(place, BYTES, READ_WRITE, PRIVATE_ANONYMOUS | MAP_FIXED, -1, 0) == place);
    fill(place, BYTES, seed);
}

struct places {
    uint8_t *shared, *first_end, *second_start, *second_end;
};

static struct places places_in(uint8_t *rooms, size_t round)
{
    uint8_t *room = rooms + round * ROOM_BYTES;
    return (struct places){room + 2 * BYTES, room + 4 * BYTES, room + 6 * BYTES, room + 8 * BYTES};
}

/* The first thread's remap event waits behind the unmap event of what it lands on. */
static uint8_t *prepare_rounds(void)
{
    uint8_t *rooms = map_rooms(ROUNDS);
    for (size_t round = 0; round < ROUNDS; round++) {
        struct places places = places_in(rooms, round);
        fill_place(places.shared, 1);
        fill_place(places.second_start, 2);
        fill_place(places.first_end, 3);
    }
    press();
    return rooms;
}

SCENARIO(mapping_passes_through_the_place_that_another_left)
{
    uint8_t *rooms = prepare_rounds();
    for (size_t round = 0; round < ROUNDS; round++) {
        struct places at = places_in(rooms, round);
        struct racer racers[] = {
            {.steps = {{at.shared, BYTES, BYTES, at.first_end}}, .is_slow = true},
            {.steps = {{at.second_start, BYTES, BYTES, at.shared},
                       {at.shared, BYTES, BYTES, at.second_end}},
             .blocks_signals = round % 2},
        };
        race(racers, COUNT_OF(racers));
        CHECK(holds(at.first_end, BYTES, 1) && holds(at.second_end, BYTES, 2));
    }
}

SCENARIO(mapping_is_trimmed_in_the_place_that_another_left)
{
    uint8_t *rooms = prepare_rounds();
    for (size_t round = 0; round < ROUNDS; round++) {
        struct places at = places_in(rooms, round);
        /* The first thread's mapping is the shorter, so the part that goes is the second's alone.
         */
        size_t kept = BYTES - PAGE_BYTES;
        CHECK(munmap(at.shared + kept, PAGE_BYTES) == 0);
        struct racer racers[] = {
            {.steps = {{at.shared, kept, kept, at.first_end}}, .is_slow = true},
            {.steps = {{at.second_start, BYTES, BYTES, at.shared},
                       {at.shared + kept, PAGE_BYTES, 0, NULL}},
             .blocks_signals = round % 2},
        };
        race(racers, COUNT_OF(racers));
        CHECK(holds(at.first_end, kept, 1) && holds(at.shared, kept, 2));
    }
}

/* The neighbour's event comes first, and names the place with its own. */
static void grow_a_neighbour_and_move_it(int move_flags)
{
    struct places at = places_in(prepare_rounds(), 0);
    uint8_t *neighbour = at.shared - BYTES;
    fill_place(neighbour, 4);
    send_far(at.shared, BYTES);
    CHECK(munmap(at.second_end, 2 * BYTES) == 0);
    struct racer racers[] = {
        {.steps = {{at.shared, BYTES, BYTES, at.first_end}}},
        {.steps = {{neighbour, BYTES, 2 * BYTES, NULL},
                   {neighbour, 2 * BYTES, 2 * BYTES, at.second_end}},
         .move_flags = move_flags},
    };
    race(racers, COUNT_OF(racers));
    CHECK(holds(at.first_end, BYTES, 1) && is_zero(at.second_end + BYTES, BYTES));
}

SCENARIO(neighbour_grows_and_moves)
{
    grow_a_neighbour_and_move_it(0);
}

SCENARIO(neighbour_grows_and_moves_while_its_source_stays)
{
    grow_a_neighbour_and_move_it(MREMAP_DONTUNMAP);
}

/* The neighbour's event names only a later page of the place. */
static void grow_a_neighbour_and_change_its_tail(struct step change)
{
    uint8_t *rooms = prepare_rounds();
    for (size_t round = 0; round < ROUNDS; round++) {
        fill_place(places_in(rooms, round).shared - BYTES, 4);
        CHECK(munmap(places_in(rooms, round).second_end, BYTES) == 0);
    }
    for (size_t round = 0; round < ROUNDS; round++) {
        struct places at = places_in(rooms, round);
        send_far(at.shared, BYTES);
        change.from = at.shared + BYTES - PAGE_BYTES;
        change.to = change.new_bytes == PAGE_BYTES ? at.second_end : NULL;
        struct racer racers[] = {
            {.steps = {{at.shared, BYTES, BYTES, at.first_end}}},
            {.steps = {{at.shared - BYTES, BYTES, 2 * BYTES, NULL}, change}},
        };
        race(racers, COUNT_OF(racers));
        CHECK(holds(at.first_end, BYTES, 1) && is_zero(at.shared, BYTES - PAGE_BYTES));
        CHECK(!change.to || is_zero(change.to, PAGE_BYTES));
    }
}

SCENARIO(neighbour_grows_and_is_trimmed)
{
    grow_a_neighbour_and_change_its_tail((struct step){.bytes = PAGE_BYTES});
}

SCENARIO(neighbour_grows_and_discards_its_tail)
{
    grow_a_neighbour_and_change_its_tail((struct step){.bytes = PAGE_BYTES, .new_bytes = DISCARD});
}

SCENARIO(neighbour_grows_and_moves_its_tail)
{
    grow_a_neighbour_and_change_its_tail(
        (struct step){.bytes = PAGE_BYTES, .new_bytes = PAGE_BYTES});
}

/* The old mapping grew there and lost its head, so the pager has never heard of it. */
SCENARIO(mapping_lands_where_an_unknown_one_left)
{
    uint8_t *rooms = prepare_rounds();
    for (size_t round = 0; round < ROUNDS; round++) {
        struct places at = places_in(rooms, round);
        uint8_t *place = at.shared + BYTES;
        CHECK(munmap(place, BYTES) == 0);
        take_step(&(struct step){at.shared, BYTES, 2 * BYTES, NULL}, 0);
        CHECK(munmap(at.shared, BYTES) == 0);
        send_far(at.second_start, BYTES);
        struct racer racers[] = {
            {.steps = {{place, BYTES, BYTES, at.first_end}}, .is_slow = true},
            {.steps = {{at.second_start, BYTES, BYTES, place}}},
        };
        race(racers, COUNT_OF(racers));
        CHECK(is_zero(at.first_end, BYTES) && holds(place, BYTES, 2));
    }
}

/* The second call would name just what the first thread's late event does, and unmap it all. */
static void unmap_in_the_place_that_another_left(bool blocks_signals)
{
    uint8_t *rooms = prepare_rounds();
    for (size_t round = 0; round < ROUNDS; round++) {
        struct places at = places_in(rooms, round);
        struct racer racers[] = {
            {.steps = {{at.shared, BYTES, BYTES, at.first_end}}, .is_slow = true},
            {.steps = {{at.second_start, BYTES, BYTES, at.shared}, {at.shared, BYTES, 0, NULL}},
             .blocks_signals = blocks_signals},
        };
        race(racers, COUNT_OF(racers));
        CHECK(holds(at.first_end, BYTES, 1) && !is_mapped(at.shared));
    }
}

SCENARIO(mapping_is_unmapped_in_the_place_that_another_left)
{
    unmap_in_the_place_that_another_left(false);
}

SCENARIO(doubt_over_a_thread_that_cannot_be_paused)
{
    unmap_in_the_place_that_another_left(true);
}

/* The tail of a mapping that shrinks as it moves is reported late, as an unmap. */
SCENARIO(mapping_passes_through_the_place_that_another_unmapped)
{
    uint8_t *rooms = prepare_rounds();
    for (size_t round = 0; round < ROUNDS; round++) {
        struct places at = places_in(rooms, round);
        size_t half = BYTES / 2;
        struct racer racers[] = {
            {.steps = {{at.shared, BYTES, half, at.first_end}}, .is_slow = true},
            {.steps = {{at.second_start, half, half, at.shared + half},
                       {at.shared + half, half, half, at.second_end}},
             .blocks_signals = round % 2},
        };
        race(racers, COUNT_OF(racers));
        CHECK(holds(at.first_end, half, 1) && holds(at.second_end, half, 2));
    }
}

/* One thread, but its events look like those of a neighbour whose source stays. */
SCENARIO(piece_of_a_source_that_stays)
{
    uint8_t *rooms = prepare_rounds();
    for (size_t round = 0; round < ROUNDS; round++) {
        struct places at = places_in(rooms, round);
        long moved = inline_syscall(SYS_mremap, (long)at.shared, BYTES, BYTES,
                                    MOVE | MREMAP_DONTUNMAP, (long)at.first_end, 0);
        take_step(&(struct step){at.shared + PAGE_BYTES, PAGE_BYTES, PAGE_BYTES, at.second_end}, 0);
        CHECK(moved == (long)at.first_end);
        CHECK(holds(at.first_end, BYTES, 1) && is_zero(at.second_end, PAGE_BYTES));
    }
}

static void chain_remaps_whose_sources_stay(bool blocks_signals)
{
    uint8_t *rooms = prepare_rounds();
    if (blocks_signals)
        block_signals_inline();
    for (size_t round = 0; round < ROUNDS; round++) {
        struct places at = places_in(rooms, round);
        uint8_t *stops[] = {at.shared,       at.first_end, at.second_start, at.shared,
                            at.second_start, at.first_end, at.shared,       at.second_end};
        for (size_t i = 1; i < COUNT_OF(stops); i++)
            take_step(&(struct step){stops[i - 1], BYTES, BYTES, stops[i]}, MREMAP_DONTUNMAP);
        CHECK(holds(at.second_end, BYTES, 1) && is_zero(at.shared, BYTES));
        CHECK(is_zero(at.first_end, BYTES) && is_zero(at.second_start, BYTES));
    }
}

SCENARIO(one_thread_chains_remaps)
{
    chain_remaps_whose_sources_stay(false);
}

SCENARIO(doubt_over_a_chain_that_cannot_be_paused)
{
    chain_remaps_whose_sources_stay(true);
}

/* Likewise. `first_end` gets what lay at `shared`, unless that is unmapped. */
static void grow_over_a_place_just_left(bool unmap)
{
    uint8_t *rooms = prepare_rounds();
    for (size_t round = 0; round < ROUNDS; round++)
        fill_place(places_in(rooms, round).shared - BYTES, 4);
    press();
    for (size_t round = 0; round < ROUNDS; round++) {
        struct places at = places_in(rooms, round);
        uint8_t *neighbour = at.shared - BYTES;
        take_step(&(struct step){at.shared, BYTES, unmap ? 0 : BYTES, at.first_end}, 0);
        take_step(&(struct step){neighbour, BYTES, 2 * BYTES, NULL}, 0);
        take_step(&(struct step){at.shared + PAGE_BYTES, PAGE_BYTES, PAGE_BYTES, at.second_end}, 0);
        CHECK(holds(at.first_end, BYTES, unmap ? 3 : 1) && is_zero(at.second_end, PAGE_BYTES));
        CHECK(holds(neighbour, BYTES, 4) && is_zero(at.shared, PAGE_BYTES));
    }
}

SCENARIO(piece_of_growth_over_a_place_just_moved_from)
{
    grow_over_a_place_just_left(false);
}

SCENARIO(piece_of_growth_over_a_place_just_unmapped)
{
    grow_over_a_place_just_left(true);
}

static void unmap_without_event(uint8_t *place)
{
    int segment = shmget(IPC_PRIVATE, BYTES, 0600);
    inline_syscall(SYS_shmat, segment, (long)place, SHM_REMAP, 0, 0, 0);
    CHECK(shmctl(segment, IPC_RMID, NULL) == 0);
    CHECK(inline_syscall(SYS_shmdt, (long)place, 0, 0, 0, 0, 0) == 0);
}

/* No event tells that the old mapping has gone, so the pager must not wait for one. */
SCENARIO(mapping_passes_through_the_place_of_a_segment)
{
    uint8_t *rooms = prepare_rounds();
    for (size_t round = 0; round < ROUNDS; round++) {
        struct places at = places_in(rooms, round);
        unmap_without_event(at.shared);
        take_step(&(struct step){at.second_start, BYTES, BYTES, at.shared}, 0);
        take_step(&(struct step){at.shared, BYTES, BYTES, at.first_end}, 0);
        CHECK(holds(at.first_end, BYTES, 2));
    }
}

/* Another thread is in a call, and might yet report that the old mapping has moved. */
SCENARIO(mapping_grows_through_the_place_of_a_segment)
{
    uint8_t *rooms = prepare_rounds();
    for (size_t round = 0; round < ROUNDS; round++) {
        struct places at = places_in(rooms, round);
        size_t half = BYTES / 2;
        CHECK(munmap(at.second_end, BYTES) == 0);
        unmap_without_event(at.shared);
        struct racer racers[] = {
            {.steps = {{at.second_start, half, BYTES, at.shared},
                       {at.shared, BYTES, BYTES, at.second_end}},
             .blocks_signals = round % 2},
            {.steps = {{at.first_end, BYTES, 0, NULL}}},
        };
        race(racers, COUNT_OF(racers));
        CHECK(holds(at.second_end, half, 2) && is_zero(at.second_end + half, half));
    }
}

/* The move is read before the unmap of what the mapping has grown over. */
SCENARIO(growth_into_what_another_thread_unmaps)
{
    uint8_t *rooms = prepare_rounds();
    for (size_t round = 0; round < ROUNDS; round++)
        fill_place(places_in(rooms, round).shared - BYTES, 4);
    press();
    for (size_t round = 0; round < ROUNDS; round++) {
        struct places at = places_in(rooms, round);
        uint8_t *neighbour = at.shared - BYTES;
        CHECK(munmap(at.second_end, 2 * BYTES) == 0);
        struct racer racers[] = {
            {.steps = {{at.shared, BYTES, PAGE_BYTES, at.first_end}}, .is_slow = true},
            {.steps = {{neighbour, BYTES, 2 * BYTES, NULL},
                       {neighbour, 2 * BYTES, 2 * BYTES, at.second_end}}},
        };
        race(racers, COUNT_OF(racers));
        CHECK(holds(at.second_end, BYTES, 4) && is_zero(at.second_end + BYTES, BYTES));
        CHECK(holds(at.first_end, PAGE_BYTES, 1));
    }
}

static uint8_t *growing;

/* Stands in for the kernel, and for a thread that uses the new part before the hook goes on. */
static void grow_and_fill(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    (void)info;
    take_step(&(struct step){growing, BYTES, 2 * BYTES, NULL}, 0);
    fill(growing + BYTES, BYTES, 2);
    press();
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_RAX] = (greg_t)growing;
}

SCENARIO(grown_part_is_written_before_mremap_returns)
{
    growing = map_rooms(1);
    fill_place(growing, 1);
    press();
    struct sock_filter trap_odd_length[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mremap, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[1])),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, BYTES - 1, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {COUNT_OF(trap_odd_length), trap_odd_length};
    struct sigaction action = {.sa_sigaction = grow_and_fill, .sa_flags = SA_SIGINFO};
    CHECK(sigaction(SIGSYS, &action, NULL) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(inline_syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, (long)&filter, 0, 0, 0) == 0);
    CHECK(munmap(growing + BYTES, BYTES) == 0);
    CHECK(mremap(growing, BYTES - 1, 2 * BYTES, 0) == growing);
    CHECK(holds(growing, BYTES, 1) && holds(growing + BYTES, BYTES, 2));
}
