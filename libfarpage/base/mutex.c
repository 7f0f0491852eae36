#include "base/mutex.h"

#include "base/clock.h"

#include <assert.h>

#ifdef FARPAGE_VALIDATE
enum {
    MOST_HELD = 16
};

static _Thread_local const struct mutex *held[MOST_HELD];
static _Thread_local size_t held_count;

static size_t position_of(const struct mutex *mutex)
{
    size_t at = 0;
    while (at < held_count && held[at] != mutex)
        at++;
    assert(at < held_count && "this thread does not hold the mutex");
    return at;
}

void mutex_check_order(const struct mutex *mutex, uint32_t ranks_apart)
{
    for (size_t i = 0; i < held_count; i++)
        assert(held[i]->rank != RANK_LEAF &&
               (mutex->rank == RANK_LEAF || mutex->rank >= held[i]->rank + ranks_apart) &&
               "this is against the lock order");
}

void mutex_note_taken(const struct mutex *mutex)
{
    assert(held_count < MOST_HELD);
    held[held_count++] = mutex;
}

void mutex_note_released(const struct mutex *mutex)
{
    size_t at = position_of(mutex);
    held[at] = held[--held_count];
}

void mutex_assert_held(const struct mutex *mutex)
{
    position_of(mutex);
}

void mutex_assert_none_held(void)
{
    assert(held_count == 0);
}

void mutex_forget_held(void)
{
    held_count = 0;
}
#endif

bool mutex_try_lock(struct mutex *mutex)
{
    if (pthread_mutex_trylock(&mutex->plain) != 0)
        return false;
    mutex_note_taken(mutex);
    return true;
}

/* ThreadSanitizer does not know pthread_mutex_clocklock(). */
bool mutex_lock_within(struct mutex *mutex, uint64_t duration)
{
    struct timespec deadline = clock_timespec(clock_read(CLOCK_REALTIME) + duration);
    if (pthread_mutex_timedlock(&mutex->plain, &deadline) != 0)
        return false;
    mutex_note_taken(mutex);
    return true;
}

void mutex_wait(struct mutex *mutex, pthread_cond_t *condition)
{
    mutex_assert_held(mutex);
    pthread_cond_wait(condition, &mutex->plain);
}

void mutex_wait_until(struct mutex *mutex, pthread_cond_t *condition, uint64_t deadline)
{
    mutex_assert_held(mutex);
    struct timespec time = clock_timespec(deadline);
    pthread_cond_clockwait(condition, &mutex->plain, CLOCK_MONOTONIC, &time);
}
