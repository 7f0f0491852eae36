#include "session/connection_limit.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/units.h"
#include "diagnostics/counters.h"

#include <sys/resource.h>
#include <sys/socket.h>

/* However fast others arrive, a handshake gets this long. They wait in the kernel's backlog. */
#define SHORTEST_STAY (200 * MILLISECOND)

enum {
    DEFAULT_MOST_ADMITTED = 4096,
    MOST_PENDING_CONNECTIONS = 512,
    RESERVED_SHARE = 8,
};

void connection_limit_init(struct connection_limit *limit, uint32_t most_admitted)
{
    struct rlimit files = {.rlim_cur = RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &files);
    uint32_t wanted = most_admitted ? most_admitted : DEFAULT_MOST_ADMITTED;
    *limit = (struct connection_limit){
        .most_admitted = (uint32_t)min_u64(wanted, files.rlim_cur / 2),
        .most_pending = (uint32_t)min_u64(MOST_PENDING_CONNECTIONS, files.rlim_cur / 4)};
    TAILQ_INIT(&limit->pending);
    pthread_cond_init(&limit->pending_left, NULL);
    if (limit->most_admitted < wanted)
        log_line(most_admitted ? LOG_WARN : LOG_INFO,
                 "--max-connections is lowered to %u, half of the limit on open files; raise "
                 "`ulimit -n`",
                 limit->most_admitted);
}

/* Returns once one fewer connection is pending. A shutdown ends whatever its thread awaits. */
static void shed_oldest(struct connection_limit *limit)
{
    const uint32_t count = limit->pending_count;
    const struct connection_slot *oldest = TAILQ_FIRST(&limit->pending);
    uint64_t until = oldest->entered_at + SHORTEST_STAY;
    while (limit->pending_count == count && clock_now() < until)
        mutex_wait_until(&limit->lock, &limit->pending_left, until);
    if (limit->pending_count == count)
        shutdown(oldest->socket, SHUT_RDWR);
    while (limit->pending_count == count)
        mutex_wait(&limit->lock, &limit->pending_left);
}

bool connection_limit_shed_pending_connection(struct connection_limit *limit)
{
    SCOPED_MUTEX(&limit->lock);
    bool has_pending_connection = limit->pending_count > 0;
    if (has_pending_connection)
        shed_oldest(limit);
    return has_pending_connection;
}

void connection_limit_enter(struct connection_limit *limit, struct connection_slot *slot,
                            int socket)
{
    SCOPED_MUTEX(&limit->lock);
    if (limit->pending_count == limit->most_pending)
        shed_oldest(limit);
    *slot = (struct connection_slot){.socket = socket, .entered_at = clock_now()};
    TAILQ_INSERT_TAIL(&limit->pending, slot, link);
    limit->pending_count++;
    counters.connections++;
}

static void remove_pending_connection(struct connection_limit *limit, struct connection_slot *slot)
{
    TAILQ_REMOVE(&limit->pending, slot, link);
    limit->pending_count--;
    pthread_cond_signal(&limit->pending_left);
}

bool connection_limit_admit(struct connection_limit *limit, struct connection_slot *slot,
                            enum precedence precedence)
{
    uint32_t reserved =
        precedence == PRECEDENCE_NEW_JOB ? limit->most_admitted / RESERVED_SHARE : 0;
    mutex_lock(&limit->lock);
    slot->is_admitted =
        precedence == PRECEDENCE_REPLACEMENT || limit->admitted + reserved < limit->most_admitted;
    if (slot->is_admitted) {
        remove_pending_connection(limit, slot);
        limit->admitted++;
    }
    mutex_unlock(&limit->lock);
    return slot->is_admitted;
}

void connection_limit_leave(struct connection_limit *limit, struct connection_slot *slot)
{
    SCOPED_MUTEX(&limit->lock);
    if (slot->is_admitted)
        limit->admitted--;
    else
        remove_pending_connection(limit, slot);
    counters.connections--;
}
