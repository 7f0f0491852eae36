#include "net/transfer/handle.h"

#include "base/clock.h"

void handle_init(struct handle *handle, const _Atomic uint64_t *lease_end)
{
    *handle = (struct handle){.lease_end = lease_end};
}

bool handle_acquire(struct handle *handle, bool to_write, struct slab *slab)
{
    /* The lease comes first: whoever renewed it had applied all recalls before. */
    if (clock_now() >= *handle->lease_end)
        return false;
    SCOPED_MUTEX(&handle->lock);
    if (handle->grant.serial <= handle->recalled)
        return false;
    handle->users++;
    handle->reads += !to_write;
    handle->writes += to_write;
    slab->remote_key = handle->grant.remote_key;
    slab->remote_address = handle->grant.remote_address;
    return true;
}

void handle_release(struct handle *handle)
{
    SCOPED_MUTEX(&handle->lock);
    handle->users--;
}

void handle_grant(struct handle *handle, const struct grant *grant)
{
    SCOPED_MUTEX(&handle->lock);
    if (grant->serial > handle->grant.serial)
        handle->grant = *grant;
}

void handle_recall(struct handle *handle, uint64_t serial)
{
    SCOPED_MUTEX(&handle->lock);
    handle->owes_answer |= serial >= handle->recalled;
    handle->recalled = max_u64(handle->recalled, serial);
}

void handle_reset(struct handle *handle)
{
    SCOPED_MUTEX(&handle->lock);
    handle->recalled = max_u64(handle->recalled, handle->grant.serial);
    handle->owes_answer = false;
}

bool handle_take_report(struct handle *handle, struct handle_report *report)
{
    SCOPED_MUTEX(&handle->lock);
    bool answers = handle->owes_answer && handle->users == 0;
    *report = (struct handle_report){.released = answers ? handle->recalled : 0,
                                     .reads = handle->reads,
                                     .writes = handle->writes};
    handle->owes_answer &= !answers;
    handle->reads = handle->writes = 0;
    return answers || report->reads > 0 || report->writes > 0;
}
