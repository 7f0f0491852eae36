#include "net/transfer/handle.h"

#include "base/clock.h"

void handle_init(struct handle *handle, const _Atomic uint64_t *lease_end)
{
    *handle = (struct handle){.lease_end = lease_end};
    mutex_init(&handle->lock, RANK_LEAF);
}

bool handle_acquire(struct handle *handle, bool to_write, struct slab *slab)
{
    /* The lease comes first: whoever renewed it had applied all recalls before. */
    if (clock_now() >= *handle->lease_end)
        return false;
    mutex_lock(&handle->lock);
    bool is_usable = handle->grant.serial > handle->recalled;
    if (is_usable) {
        handle->users++;
        handle->reads += !to_write;
        handle->writes += to_write;
        slab->remote_key = handle->grant.remote_key;
        slab->remote_address = handle->grant.remote_address;
    }
    mutex_unlock(&handle->lock);
    return is_usable;
}

void handle_release(struct handle *handle)
{
    mutex_lock(&handle->lock);
    handle->users--;
    mutex_unlock(&handle->lock);
}

void handle_grant(struct handle *handle, const struct grant *grant)
{
    mutex_lock(&handle->lock);
    if (grant->serial > handle->grant.serial)
        handle->grant = *grant;
    mutex_unlock(&handle->lock);
}

void handle_recall(struct handle *handle, uint64_t serial)
{
    mutex_lock(&handle->lock);
    handle->owes_answer |= serial >= handle->recalled;
    handle->recalled = max_u64(handle->recalled, serial);
    mutex_unlock(&handle->lock);
}

void handle_reset(struct handle *handle)
{
    mutex_lock(&handle->lock);
    handle->recalled = max_u64(handle->recalled, handle->grant.serial);
    handle->owes_answer = false;
    mutex_unlock(&handle->lock);
}

bool handle_take_report(struct handle *handle, struct handle_report *report)
{
    mutex_lock(&handle->lock);
    bool answers = handle->owes_answer && handle->users == 0;
    *report = (struct handle_report){.released = answers ? handle->recalled : 0,
                                     .reads = handle->reads,
                                     .writes = handle->writes};
    handle->owes_answer &= !answers;
    handle->reads = handle->writes = 0;
    mutex_unlock(&handle->lock);
    return answers || report->reads > 0 || report->writes > 0;
}
