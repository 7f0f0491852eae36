/* Built with FARPAGE_VALIDATE, whatever the rest of the build has. */

#include "base/mutex.h"

#include <criterion/criterion.h>
#include <signal.h>
#include <unistd.h>

static struct mutex pool = MUTEX_OF_RANK(RANK_POOL);
static struct mutex parent = MUTEX_OF_RANK(RANK_SPACE);
static struct mutex child = MUTEX_OF_RANK(RANK_SPACE);
static struct mutex leaf;

static void hide_messages(void)
{
    close(STDERR_FILENO);
}

TestSuite(mutex, .init = hide_messages);

Test(mutex, the_order_is_allowed_and_any_order_of_release)
{
    mutex_lock(&parent);
    mutex_lock_nested(&child);
    mutex_lock(&pool);
    mutex_lock(&leaf);
    mutex_unlock(&parent);
    mutex_unlock(&leaf);
    mutex_assert_held(&child);
    cr_expect(mutex_try_lock(&parent));
    cr_expect_not(mutex_lock_within(&pool, 1));
    mutex_unlock(&parent);
    mutex_unlock(&pool);
    mutex_unlock(&child);
    mutex_assert_none_held();
}

Test(mutex, the_reverse_order_aborts, .signal = SIGABRT)
{
    mutex_lock(&pool);
    mutex_lock_nested(&parent);
}

Test(mutex, a_second_of_one_rank_aborts, .signal = SIGABRT)
{
    mutex_lock(&parent);
    mutex_lock(&child);
}

Test(mutex, one_under_a_leaf_aborts, .signal = SIGABRT)
{
    mutex_lock(&leaf);
    mutex_lock(&pool);
}

static void *take_pool(void *unused)
{
    mutex_lock(&pool);
    return unused;
}

Test(mutex, another_threads_hold_does_not_count, .signal = SIGABRT)
{
    pthread_t thread;
    pthread_create(&thread, NULL, take_pool, NULL);
    pthread_join(thread, NULL);
    mutex_assert_held(&pool);
}
