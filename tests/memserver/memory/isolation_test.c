/* Each holds whether slabs are all registered, or on demand. */
#include "cached_server.h"

static struct server_fixture server;
static struct job owner;
static struct job other;

static const char *const registered_sizes[] = {"64M", "8M"};

static void assert_useless(struct job *job, struct slab slab)
{
    memset(job->memory, 0xee, PAGE_BYTES);
    cr_assert_lt(job_try_key(job, TRANSFER_READ, slab), 0);
    cr_assert(is_filled_with(job->memory, PAGE_BYTES, 0xee));
    cr_assert_lt(job_try_key(job, TRANSFER_WRITE, slab), 0);
}

static void assert_holds(struct job *job, struct slab slab, uint8_t value)
{
    memset(job->memory, ~value, PAGE_BYTES);
    cr_assert_eq(job_try_key(job, TRANSFER_READ, slab), 0, "%s", job->error.text);
    cr_assert(is_filled_with(job->memory, PAGE_BYTES, value));
}

static struct slab open_with_slab(struct job *job, uint8_t value)
{
    job_open(job, &server.address, 4, LONG_TIMEOUT);
    struct slab slab = job_await_handle(job, job_borrow(job));
    job_check_round_trip(job, slab, value);
    return slab;
}

Test(isolation, the_keys_and_addresses_of_another_job_are_of_no_use, .init = need_device)
{
    for (size_t i = 0; i < COUNT_OF(registered_sizes); i++) {
        start_with_cache(&server, registered_sizes[i]);
        struct slab theirs = open_with_slab(&owner, 1);
        struct slab own = open_with_slab(&other, 2);
        assert_useless(&other, theirs);
        assert_useless(&other, (struct slab){.remote_key = own.remote_key,
                                             .remote_address = theirs.remote_address});
        assert_holds(&owner, theirs, 1);
        assert_holds(&other, own, 2);
        job_close(&other);
        job_close(&owner);
        server_fixture_stop(&server);
    }
}

Test(isolation, a_returned_slab_is_revoked_and_wiped_for_the_next_job, .init = need_device)
{
    for (size_t i = 0; i < COUNT_OF(registered_sizes); i++) {
        start_with_cache(&server, registered_sizes[i]);
        job_open(&other, &server.address, 4, LONG_TIMEOUT);
        struct slab old = open_with_slab(&owner, 1);
        cr_assert_eq(link_return_slab(owner.link, &old, &owner.error), 0);
        struct slab fresh = job_await_handle(&other, job_borrow(&other));
        assert_useless(&owner, old);
        assert_holds(&other, fresh, 0);
        job_close(&other);
        job_close(&owner);
        server_fixture_stop(&server);
    }
}
