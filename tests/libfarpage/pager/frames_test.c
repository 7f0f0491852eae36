#include "pager/space/frames.h"

#include <criterion/criterion.h>
#include <pthread.h>

enum {
    CAPACITY = 8,
    AT_ONCE = 3,
    THREADS = 4,
    ROUNDS = 100000
};

static struct frames frames;
static _Atomic bool in_use[CAPACITY];
static _Atomic bool given_twice;

static void *take_and_release(void *unused)
{
    for (int round = 0; round < ROUNDS; round++) {
        uint32_t taken[AT_ONCE];
        if (!frames_take(&frames, AT_ONCE, taken))
            continue;
        for (size_t i = 0; i < AT_ONCE; i++)
            if (taken[i] >= CAPACITY || atomic_exchange(&in_use[taken[i]], true))
                given_twice = true;
        for (size_t i = 0; i < AT_ONCE && !given_twice; i++) {
            in_use[taken[i]] = false;
            frames_release(&frames, taken[i]);
        }
    }
    return unused;
}

Test(frames, none_is_lost_or_given_to_two_threads)
{
    frames_init(&frames, CAPACITY);
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, take_and_release, NULL), 0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    cr_assert_not(given_twice);

    uint32_t all[CAPACITY];
    cr_assert(frames_take(&frames, CAPACITY, all));
    for (size_t i = 0; i < CAPACITY; i++)
        cr_assert_not(atomic_exchange(&in_use[all[i]], true));
    cr_assert_not(frames_take(&frames, 1, all));
    frames_destroy(&frames);
}
