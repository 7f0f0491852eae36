#pragma once

#include "net/wire/procedure.h"
#include "session/session.h"

/* One call. The two buffers are the server's own, and do not overlap. */
struct invocation {
    struct session *session;
    uint32_t procedure;
    const uint8_t *request;
    uint32_t request_bytes;
    uint8_t *reply; /* MAX_CALL_BYTES long. */
    uint32_t reply_bytes;
};

/* For any thread, while the call's connection is a member of the session. It waits for no job. */
enum wire_status procedure_run(struct invocation *call);
