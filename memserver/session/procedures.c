#include "session/procedures.h"

#include "base/clock.h"
#include "diagnostics/counters.h"
#include "net/wire/leaf_index.h"

#include <string.h>

static enum wire_status probe(struct invocation *call)
{
    struct probe_request request;
    if (call->request_bytes < sizeof request)
        return WIRE_BAD_REQUEST;
    memcpy(&request, call->request, sizeof request);
    if (request.work_microseconds > MAX_PROBE_MICROSECONDS || request.reply_bytes > MAX_CALL_BYTES)
        return WIRE_BAD_REQUEST;

    uint64_t until = clock_now() + request.work_microseconds * MICROSECOND;
    for (uint32_t i = 0; i < request.reply_bytes; i++)
        call->reply[i] = (uint8_t)(request.seed + i);
    call->reply_bytes = request.reply_bytes;
    while (clock_now() < until)
        continue;
    return WIRE_OK;
}

static enum wire_status relay(struct invocation *call)
{
    struct relay_request request;
    if (call->request_bytes < sizeof request)
        return WIRE_BAD_REQUEST;
    memcpy(&request, call->request, sizeof request);
    bool is_read = call->procedure == PROCEDURE_READ;
    if (request.length == 0 || request.length > MAX_CALL_DATA_BYTES ||
        call->request_bytes != sizeof request + (is_read ? 0 : request.length))
        return WIRE_BAD_REQUEST;
    if ((uint64_t)request.offset + request.length > SLAB_BYTES)
        return WIRE_OUT_OF_BOUNDS;
    struct lent_slab *slab = session_hold(call->session, request.slab);
    if (!slab)
        return WIRE_NO_SLAB;

    struct grant grant = {0};
    if (is_read)
        memcpy(call->reply + sizeof grant, slab->memory + request.offset, request.length);
    else
        memcpy(slab->memory + request.offset, call->request + sizeof request, request.length);
    if (request.is_first_piece) {
        grant = session_miss(call->session, slab);
        counters.handle_misses += is_read;
    }
    session_release(call->session, slab);
    memcpy(call->reply, &grant, sizeof grant);
    call->reply_bytes = (uint32_t)sizeof grant + (is_read ? request.length : 0);
    return WIRE_OK;
}

static enum wire_status settle(struct invocation *call)
{
    struct handle_report report;
    if (call->request_bytes % sizeof report != 0)
        return WIRE_BAD_REQUEST;
    for (uint32_t at = 0; at < call->request_bytes; at += sizeof report) {
        memcpy(&report, call->request + at, sizeof report);
        counters.handle_hits += report.reads;
        session_report(call->session, &report);
    }
    struct recall recalls[MAX_RECALLS];
    call->reply_bytes = session_recalls(call->session, recalls) * (uint32_t)sizeof *recalls;
    memcpy(call->reply, recalls, call->reply_bytes);
    return WIRE_OK;
}

static enum wire_status look_up(struct invocation *call)
{
    struct look_up_request request;
    if (call->request_bytes != sizeof request)
        return WIRE_BAD_REQUEST;
    memcpy(&request, call->request, sizeof request);
    if (request.offset > SLAB_BYTES - PAGE_BYTES)
        return WIRE_OUT_OF_BOUNDS;
    struct lent_slab *slab = session_hold(call->session, request.slab);
    if (!slab)
        return WIRE_NO_SLAB;

    const uint8_t *leaf = slab->memory + request.offset;
    struct leaf_index index;
    memcpy(&index, leaf, sizeof index);
    struct leaf_span span = leaf_index_find(&index, (uint16_t)request.fingerprint);
    if (span.length == 0)
        span = (struct leaf_span){0, sizeof index};
    memcpy(call->reply, &span.offset, sizeof span.offset);
    memcpy(call->reply + sizeof span.offset, leaf + span.offset, span.length);
    call->reply_bytes = (uint32_t)sizeof span.offset + span.length;
    session_release(call->session, slab);
    return WIRE_OK;
}

enum wire_status procedure_run(struct invocation *call)
{
    static enum wire_status (*const handlers[])(struct invocation *) = {
        [PROCEDURE_PROBE] = probe,   [PROCEDURE_READ] = relay,      [PROCEDURE_WRITE] = relay,
        [PROCEDURE_SETTLE] = settle, [PROCEDURE_LOOK_UP] = look_up,
    };
    counters.calls++;
    call->reply_bytes = 0;
    if (call->procedure >= COUNT_OF(handlers) || !handlers[call->procedure])
        return WIRE_BAD_REQUEST;
    return handlers[call->procedure](call);
}
