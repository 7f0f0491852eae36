#include "job/status/status_socket.h"

#include "base/clock.h"
#include "base/thread.h"
#include "base/units.h"
#include "contract/message.h"
#include "job/footprint/footprint.h"
#include "job/status/status_message.h"
#include "net/session/link.h"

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

static void measure(struct job_status *job_status)
{
    const struct pager *pager = job->pager;
    struct store_usage usage = store_usage(pager->store);
    struct store_health health = store_health(pager->store);
    struct footprint_figures memory = footprint_figures(pager);

    /* The padding is sent too. */
    memset(job_status, 0, sizeof *job_status);
    job_status->version = JOB_STATUS_VERSION;
    job_status->age = clock_now() - opened_at;
    job_status->local_bytes = memory.local;
    job_status->footprint = memory.now;
    job_status->budget_bytes = (uint64_t)pager->budget.limit * PAGE_BYTES;
    job_status->far_bytes = usage.slots * PAGE_BYTES;
    memcpy(job_status->tier_bytes, usage.tier_bytes, sizeof job_status->tier_bytes);
    job_status->pages_written = usage.pages_written;
    job_status->redundancy = job->settings.redundancy;
    job_status->is_degraded = health.is_degraded;
    job_status->is_embedded = store_is_embedded(pager->store);
    pager_count(pager, &job_status->counters);
    snprintf(job_status->command, sizeof job_status->command, "%s", job->command);
    const char *spill_dir = store_spill_dir(pager->store);
    snprintf(job_status->spill_dir, sizeof job_status->spill_dir, "%s", spill_dir ? spill_dir : "");
    job_status->server_count = store_server_count(pager->store);
    for (uint32_t i = 0; i < job_status->server_count; i++) {
        struct server_job_status *server = &job_status->servers[i];
        snprintf(server->address, sizeof server->address, "%s",
                 link_name(store_server(pager->store, i)));
        server->transport = link_transport(store_server(pager->store, i));
        server->health = health.servers[i];
    }
}

static void answer(int caller)
{
    struct ucred peer;
    if (getsockopt(caller, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) != 0 ||
        !job_status_may_watch(peer.uid, geteuid()))
        return;
    struct job_status job_status;
    measure(&job_status);
    send(caller, &job_status, sizeof job_status, MSG_DONTWAIT | MSG_NOSIGNAL);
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
                          JOB_STATUS_PREFIX "%d-%016" PRIx64, job->first_process, salt);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
    listener = message_listen(&address, size, SOCK_CLOEXEC);
    return listener < 0 ? listener : thread_start(&attendant, NULL, attend, NULL);
}

void status_socket_open(const struct job *opening)
{
    job = opening;
    opened_at = clock_now();
    int status = start_listening();
    if (status == 0)
        return;
    log_line(LOG_WARN, "`farpage top` will not show this job: cannot listen for it: %s",
             strerror(-status));
    if (listener >= 0)
        close(listener);
    listener = -1;
}

void status_socket_close(void)
{
    if (listener < 0)
        return;
    closing = true;
    shutdown(listener, SHUT_RDWR); /* This ends a wait in accept4(). */
    pthread_join(attendant, NULL);
    close(listener);
}
