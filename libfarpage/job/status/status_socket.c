#include "job/status/status_socket.h"

#include "base/clock.h"
#include "base/units.h"
#include "job/footprint/footprint.h"
#include "job/status/status_message.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

/* Anybody can call, and must not be able to keep a core, or the pool's lock, busy. */
#define REST_BETWEEN_CALLERS MILLISECOND

static const struct job *job;
static uint64_t opened_at;
static int listener = -1;
static pthread_t attendant;
static _Atomic bool closing;

static void measure(struct vitals *vitals)
{
    const struct pager *pager = job->pager;
    struct store_usage usage = store_usage(pager->store);
    struct store_health health = store_health(pager->store);
    struct footprint_figures memory = footprint_figures(pager);

    /* The padding is sent too. */
    memset(vitals, 0, sizeof *vitals);
    vitals->version = VITALS_VERSION;
    vitals->age = clock_now() - opened_at;
    vitals->local_bytes = memory.local;
    vitals->footprint = memory.now;
    vitals->budget_bytes = (uint64_t)pager->budget.limit * PAGE_BYTES;
    vitals->far_bytes = usage.slots * PAGE_BYTES;
    memcpy(vitals->tier_bytes, usage.tier_bytes, sizeof vitals->tier_bytes);
    vitals->pages_written = usage.pages_written;
    vitals->redundancy = job->settings.redundancy;
    vitals->is_degraded = health.is_degraded;
    vitals->is_embedded = store_is_embedded(pager->store);
    pager_count(pager, &vitals->counters);
    snprintf(vitals->command, sizeof vitals->command, "%s", job->command);
    const char *spill_dir = store_spill_dir(pager->store);
    snprintf(vitals->spill_dir, sizeof vitals->spill_dir, "%s", spill_dir ? spill_dir : "");
    vitals->server_count = store_server_count(pager->store);
    for (uint32_t i = 0; i < vitals->server_count; i++) {
        struct server_vitals *server = &vitals->servers[i];
        snprintf(server->address, sizeof server->address, "%s", store_server_name(pager->store, i));
        server->transport = store_server_transport(pager->store, i);
        server->health = health.servers[i];
    }
}

static void answer(int caller)
{
    struct ucred peer;
    if (getsockopt(caller, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) != 0 ||
        !vitals_may_watch(peer.uid, geteuid()))
        return;
    struct vitals vitals;
    measure(&vitals);
    send(caller, &vitals, sizeof vitals, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void *attend(void *unused)
{
    while (!closing) {
        int caller = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        if (caller >= 0) {
            answer(caller);
            close(caller);
        }
        if (!closing)
            clock_sleep(REST_BETWEEN_CALLERS);
    }
    return unused;
}

/* Nobody can take a random name beforehand. */
static int start_listening(void)
{
    uint64_t salt;
    if (getrandom(&salt, sizeof salt, 0) != sizeof salt)
        return -EIO;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length = snprintf(address.sun_path + 1, sizeof address.sun_path - 1,
                          VITALS_PREFIX "%d-%016" PRIx64, job->first_process, salt);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
    if (bind(listener, (struct sockaddr *)&address, size) != 0 || listen(listener, SOMAXCONN) != 0)
        return -errno;
    return -pthread_create(&attendant, NULL, attend, NULL);
}

void window_open(const struct job *opening)
{
    job = opening;
    opened_at = clock_now();
    listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    int status = listener < 0 ? -errno : start_listening();
    if (status == 0)
        return;
    log_line(LOG_WARN, "`farpage top` will not show this job: cannot listen for it: %s",
             strerror(-status));
    if (listener >= 0)
        close(listener);
    listener = -1;
}

void window_close(void)
{
    if (listener < 0)
        return;
    closing = true;
    shutdown(listener, SHUT_RDWR); /* This ends a wait in accept4(). */
    pthread_join(attendant, NULL);
    close(listener);
}
