#include "net/session/handle_table.h"

#include "base/clock.h"
#include "net/rpc/rpc.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>

struct handles {
    const struct peer *peer;
    struct rpc_client *calls; /* Over TCP, so that it locks no memory on either side. */
    _Atomic uint64_t lease_end;
    struct handle **table; /* By slab id. */
    uint32_t count;
    struct handle_report reports[MAX_REPORTS];
    struct recall recalls[MAX_RECALLS];
};

struct handles *handles_create(const struct peer *peer)
{
    struct handles *handles = calloc(1, sizeof *handles);
    if (handles)
        handles->peer = peer;
    return handles;
}

void handles_disconnect(struct handles *handles)
{
    if (handles->calls)
        handles->calls->operations->close(handles->calls);
    handles->calls = NULL;
}

int handles_connect(struct handles *handles, struct error *error)
{
    handles_disconnect(handles);
    return rpc_open_tcp(handles->peer, &handles->calls, error);
}

void handles_destroy(struct handles *handles)
{
    if (!handles)
        return;
    handles_disconnect(handles);
    for (uint32_t i = 0; i < handles->count; i++)
        free(handles->table[i]);
    free(handles->table);
    free(handles);
}

/* A server lends the lowest id that is free, and the slab of a lost answer is returned first. */
struct handle *handles_add(struct handles *handles, uint32_t slab)
{
    if (slab < handles->count) {
        handle_reset(handles->table[slab]);
        return handles->table[slab];
    }
    struct handle **table = slab == handles->count
                                ? reallocarray(handles->table, slab + 1, sizeof(struct handle *))
                                : NULL;
    if (!table)
        return NULL;
    handles->table = table;
    table[slab] = malloc(sizeof(struct handle));
    if (!table[slab])
        return NULL;
    handle_init(table[slab], &handles->lease_end);
    return table[handles->count++];
}

static int await_reply(struct handles *handles, struct deadline *deadline, struct error *error)
{
    struct rpc_client *calls = handles->calls;
    struct rpc_call *done;
    int count;
    while ((count = calls->operations->reap(calls, &done, error)) == 0) {
        int status = calls->operations->prepare_wait(calls)
                         ? deadline_poll(deadline, calls->descriptor, POLLIN)
                         : 0;
        if (status < 0)
            return peer_failed(handles->peer, status, deadline, error);
    }
    return count;
}

/* Returns how many recalls there were. */
static int exchange(struct handles *handles, uint32_t report_count, struct deadline *deadline,
                    struct error *error)
{
    struct rpc_call call = {
        .procedure = PROCEDURE_SETTLE,
        .request = handles->reports,
        .request_bytes = report_count * (uint32_t)sizeof handles->reports[0],
        .reply = handles->recalls,
        .reply_capacity = sizeof handles->recalls,
    };
    uint64_t asked_at = clock_now();
    handles->calls->operations->start(handles->calls, &call);
    int status = await_reply(handles, deadline, error);
    if (status >= 0 && (call.status != WIRE_OK || call.reply_bytes % sizeof(struct recall) != 0))
        status = peer_lost(handles->peer, -EPROTO, error);
    if (status < 0) {
        handles_disconnect(handles);
        return status;
    }

    uint32_t count = call.reply_bytes / sizeof(struct recall);
    for (const struct recall *recall = handles->recalls; recall < handles->recalls + count;
         recall++)
        if (recall->slab < handles->count)
            handle_recall(handles->table[recall->slab], recall->serial);
    /* A full list may have left some out. */
    if (count < MAX_RECALLS)
        handles->lease_end = asked_at + HANDLE_LEASE;
    return (int)count;
}

static int report_all(struct handles *handles, struct deadline *deadline, struct error *error)
{
    int recalls;
    uint32_t slab = 0;
    do {
        uint32_t count = 0;
        for (; slab < handles->count && count < MAX_REPORTS; slab++)
            if (handle_take_report(handles->table[slab], &handles->reports[count]))
                handles->reports[count++].slab = slab;
        recalls = exchange(handles, count, deadline, error);
    } while (recalls >= 0 && slab < handles->count);
    return recalls;
}

int handles_settle(struct handles *handles, struct deadline *deadline, struct error *error)
{
    if (!handles->calls)
        return peer_lost(handles->peer, -ECONNRESET, error);
    int recalls = report_all(handles, deadline, error);
    /* Those that no transfer uses are answered at once. The rest are, the next time. */
    if (recalls > 0)
        recalls = report_all(handles, deadline, error);
    return recalls < 0 ? recalls : 0;
}
