#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * The lock order: a thread takes only a mutex that stands below all that it holds, or a leaf.
 * Builds with FARPAGE_VALIDATE abort on any other, and where mutex_assert_held() is wrong.
 */
enum mutex_rank {
    RANK_LEAF, /* No other is taken under it. */

    RANK_ATTACH_LISTENER,
    RANK_ADMISSION,
    RANK_RECORDER,
    RANK_STATISTICS,
    RANK_CORE_FILLING,
    RANK_SPACE_LIST,
    RANK_FAULT_HANDLER,
    RANK_SPACE, /* A parent's before its unborn child's. */

    RANK_TABLE_LIST,
    RANK_BUCKET,
    RANK_SCOPE_LIST,
    RANK_SCOPE,
    RANK_OBJECT,

    RANK_SERVER_CHANNELS,
    RANK_POOL,

    RANK_JOB_TABLE,
    RANK_SESSION,
    RANK_QUEUE_PAIRS,
    RANK_RDMA_CALLS,
    RANK_HANDLE_CACHE,
    RANK_SLAB_ALLOCATOR,
};

/* Zeroed, it is a leaf. */
struct mutex {
    pthread_mutex_t plain;
    enum mutex_rank rank;
};

#define MUTEX_OF_RANK(rank)             \
    {                                   \
        PTHREAD_MUTEX_INITIALIZER, rank \
    }

#ifdef FARPAGE_VALIDATE
/* `ranks_apart` is 1, or 0 to allow the rank of one that is held. */
void mutex_check_order(const struct mutex *mutex, uint32_t ranks_apart);
void mutex_note_taken(const struct mutex *mutex);
void mutex_note_released(const struct mutex *mutex);
void mutex_assert_held(const struct mutex *mutex);
void mutex_assert_none_held(void);

/* For a thread that is ending the process, and will never release them. */
void mutex_forget_held(void);
#else
#define mutex_check_order(mutex, ranks_apart) ((void)0)
#define mutex_note_taken(mutex) ((void)0)
#define mutex_note_released(mutex) ((void)0)
#define mutex_assert_held(mutex) ((void)(mutex))
#define mutex_assert_none_held() ((void)0)
#define mutex_forget_held() ((void)0)
#endif

static inline void mutex_init(struct mutex *mutex, enum mutex_rank rank)
{
    pthread_mutex_init(&mutex->plain, NULL);
    mutex->rank = rank;
}

static inline void mutex_lock(struct mutex *mutex)
{
    mutex_check_order(mutex, 1);
    pthread_mutex_lock(&mutex->plain);
    mutex_note_taken(mutex);
}

/* For a second of one rank, where the caller knows that no thread takes the two the other way. */
static inline void mutex_lock_nested(struct mutex *mutex)
{
    mutex_check_order(mutex, 0);
    pthread_mutex_lock(&mutex->plain);
    mutex_note_taken(mutex);
}

static inline void mutex_unlock(struct mutex *mutex)
{
    mutex_note_released(mutex);
    pthread_mutex_unlock(&mutex->plain);
}

static inline void mutex_unlock_scope(struct mutex *const *mutex)
{
    mutex_unlock(*mutex);
}

/* Holds it to the end of the block. */
#define SCOPED_MUTEX(lock)                                                                  \
    __attribute__((cleanup(mutex_unlock_scope))) struct mutex *const scoped_mutex = (lock); \
    mutex_lock(scoped_mutex)

/* These two give up, so they cannot deadlock in any order. */
bool mutex_try_lock(struct mutex *mutex);
bool mutex_lock_within(struct mutex *mutex, uint64_t duration);

/* `deadline` is on clock_now()'s scale. */
void mutex_wait(struct mutex *mutex, pthread_cond_t *condition);
void mutex_wait_until(struct mutex *mutex, pthread_cond_t *condition, uint64_t deadline);
