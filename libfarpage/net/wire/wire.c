#include "net/wire/wire.h"

#include "base/units.h"

#include <string.h>

/* The newline makes a line-based server answer at once, where it would wait for more. */
static const struct wire_preamble own_preamble = {
    .magic = {'F', 'A', 'R', 'P', 'A', 'G', 'E', '\n'},
    .version = WIRE_VERSION,
};

struct wire_preamble wire_own_preamble(void)
{
    return own_preamble;
}

bool wire_is_farpage(const struct wire_preamble *preamble)
{
    return memcmp(preamble->magic, own_preamble.magic, WIRE_MAGIC_BYTES) == 0;
}

const char *wire_status_text(uint32_t status)
{
    static const char *const texts[] = {
        [WIRE_OK] = "no error",
        [WIRE_WRONG_VERSION] = "another protocol version",
        [WIRE_BAD_REQUEST] = "a malformed request",
        [WIRE_NO_SESSION] = "no such session",
        [WIRE_NO_SLAB] = "no such slab",
        [WIRE_OUT_OF_BOUNDS] = "out of the slab's bounds",
        [WIRE_FULL] = "full",
        [WIRE_NO_MEMORY] = "out of memory",
        [WIRE_CANNOT_REGISTER] = "cannot register memory for RDMA",
        [WIRE_DRAINED] = "drained",
        [WIRE_SUPERSEDED] = "a later attempt came first",
        [WIRE_UNCHANGED] = "nothing to change",
        [WIRE_STOPPING] = "stopping",
        [WIRE_OVER_QUOTA] = "the job has reached its quota",
        [WIRE_KEY_NEEDED] = "the server has a key, and the client has none",
        [WIRE_KEYLESS] = "the client has a key, and the server has none",
        [WIRE_CROWDED] = "too many connections for --max-connections",
        [WIRE_SESSION_CROWDED] = "the job has too many connections",
    };
    return status < COUNT_OF(texts) ? texts[status] : "an unknown status";
}

const char *const wire_health_names[] = {[WIRE_HEALTH_UP] = "up",
                                         [WIRE_HEALTH_DRAINING] = "draining",
                                         [WIRE_HEALTH_DRAINED] = "drained"};

const char *wire_obstacle_text(uint32_t drainability)
{
    return drainability == WIRE_TOO_FEW_SERVERS
               ? "it has too few other servers that answer and are not draining"
               : "its other servers have no room for its pages";
}
