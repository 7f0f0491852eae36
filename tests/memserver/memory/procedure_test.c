#include "session/procedures.h"

#include <criterion/criterion.h>
#include <string.h>

static struct slab_allocator allocator;
static uint8_t reply[MAX_CALL_BYTES];

static struct session *session_with_slabs(int count)
{
    struct session *session = session_begin(&allocator, "test");
    for (int i = 0; i < count; i++)
        cr_assert_eq(session_lend(session, false, &(struct wire_answer){0}), WIRE_OK);
    return session;
}

static enum wire_status relay(struct session *session, enum procedure procedure,
                              struct relay_request header, const char *bytes)
{
    uint8_t request[MAX_CALL_BYTES];
    memcpy(request, &header, sizeof header);
    memcpy(request + sizeof header, bytes, strlen(bytes) + 1);
    uint32_t length = (uint32_t)(sizeof header + strlen(bytes));
    return procedure_run(&(struct invocation){session, procedure, request, length, reply, 0});
}

Test(procedures, a_relayed_transfer_reaches_only_the_jobs_own_slabs)
{
    const uint32_t last = SLAB_BYTES - 4;
    cr_assert_eq(slab_allocator_init(&allocator, 3 * SLAB_BYTES), 0);
    struct session *owner = session_with_slabs(2);
    struct session *other = session_with_slabs(1);
    cr_assert_eq(relay(owner, PROCEDURE_WRITE, (struct relay_request){0, last, 4, 1}, "page"),
                 WIRE_OK);
    cr_assert_eq(relay(owner, PROCEDURE_READ, (struct relay_request){0, last, 4, 1}, ""), WIRE_OK);
    cr_assert_arr_eq(reply + sizeof(struct grant), "page", 4);
    cr_assert_eq(relay(other, PROCEDURE_READ, (struct relay_request){0, last, 4, 1}, ""), WIRE_OK);
    cr_assert_arr_eq(reply + sizeof(struct grant), "\0\0\0", 4);

    const struct {
        enum procedure procedure;
        struct relay_request header;
        const char *bytes;
        enum wire_status status;
    } refusals[] = {
        {PROCEDURE_READ, {1, 0, 4, 1}, "", WIRE_NO_SLAB},
        {PROCEDURE_READ, {0, last, 5, 1}, "", WIRE_OUT_OF_BOUNDS},
        {PROCEDURE_WRITE, {0, UINT32_MAX, 4, 1}, "page", WIRE_OUT_OF_BOUNDS},
        {PROCEDURE_READ, {0, 0, MAX_CALL_DATA_BYTES + 1, 1}, "", WIRE_BAD_REQUEST},
        {PROCEDURE_READ, {0, 0, 0, 1}, "", WIRE_BAD_REQUEST},
        {PROCEDURE_WRITE, {0, 0, 5, 1}, "page", WIRE_BAD_REQUEST},
        {PROCEDURE_SETTLE, {0}, "", WIRE_BAD_REQUEST},
    };
    for (size_t i = 0; i < COUNT_OF(refusals); i++)
        cr_assert_eq(relay(other, refusals[i].procedure, refusals[i].header, refusals[i].bytes),
                     refusals[i].status, "case %zu", i);
    session_end(other);
    session_end(owner);
}
