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
    MOST_STRANGERS = 512,
    RESERVED_SHARE = 8,
};

void gate_init(struct gate *gate, uint32_t most_admitted)
{
    struct rlimit files = {.rlim_cur = RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &files);
    uint32_t wanted = most_admitted ? most_admitted : DEFAULT_MOST_ADMITTED;
    *gate = (struct gate){.most_admitted = (uint32_t)min_u64(wanted, files.rlim_cur / 2),
                          .most_strangers = (uint32_t)min_u64(MOST_STRANGERS, files.rlim_cur / 4)};
    TAILQ_INIT(&gate->strangers);
    pthread_mutex_init(&gate->lock, NULL);
    pthread_cond_init(&gate->stranger_left, NULL);
    if (gate->most_admitted < wanted)
        log_line(most_admitted ? LOG_WARN : LOG_INFO,
                 "--max-connections is lowered to %u, half of the limit on open files; raise "
                 "`ulimit -n`",
                 gate->most_admitted);
}

/* Returns once there is one stranger fewer. A shutdown ends whatever a stranger's thread awaits. */
static void shed_oldest(struct gate *gate)
{
    const uint32_t count = gate->stranger_count;
    const struct pass *oldest = TAILQ_FIRST(&gate->strangers);
    uint64_t until = oldest->entered_at + SHORTEST_STAY;
    struct timespec time = clock_timespec(until);
    while (gate->stranger_count == count && clock_now() < until)
        pthread_cond_clockwait(&gate->stranger_left, &gate->lock, CLOCK_MONOTONIC, &time);
    if (gate->stranger_count == count)
        shutdown(oldest->socket, SHUT_RDWR);
    while (gate->stranger_count == count)
        pthread_cond_wait(&gate->stranger_left, &gate->lock);
}

bool gate_shed_stranger(struct gate *gate)
{
    pthread_mutex_lock(&gate->lock);
    bool has_stranger = gate->stranger_count > 0;
    if (has_stranger)
        shed_oldest(gate);
    pthread_mutex_unlock(&gate->lock);
    return has_stranger;
}

void gate_enter(struct gate *gate, struct pass *pass, int socket)
{
    pthread_mutex_lock(&gate->lock);
    if (gate->stranger_count == gate->most_strangers)
        shed_oldest(gate);
    *pass = (struct pass){.socket = socket, .entered_at = clock_now()};
    TAILQ_INSERT_TAIL(&gate->strangers, pass, link);
    gate->stranger_count++;
    tally.connections++;
    pthread_mutex_unlock(&gate->lock);
}

static void remove_stranger(struct gate *gate, struct pass *pass)
{
    TAILQ_REMOVE(&gate->strangers, pass, link);
    gate->stranger_count--;
    pthread_cond_signal(&gate->stranger_left);
}

bool gate_admit(struct gate *gate, struct pass *pass, enum precedence precedence)
{
    uint32_t reserved = precedence == PRECEDENCE_NEW_JOB ? gate->most_admitted / RESERVED_SHARE : 0;
    pthread_mutex_lock(&gate->lock);
    pass->is_admitted =
        precedence == PRECEDENCE_REPLACEMENT || gate->admitted + reserved < gate->most_admitted;
    if (pass->is_admitted) {
        remove_stranger(gate, pass);
        gate->admitted++;
    }
    pthread_mutex_unlock(&gate->lock);
    return pass->is_admitted;
}

void gate_leave(struct gate *gate, struct pass *pass)
{
    pthread_mutex_lock(&gate->lock);
    if (pass->is_admitted)
        gate->admitted--;
    else
        remove_stranger(gate, pass);
    tally.connections--;
    pthread_mutex_unlock(&gate->lock);
}
