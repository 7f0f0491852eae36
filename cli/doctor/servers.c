/* Meets the servers as a job would, and judges them as a pool. */

#include "checks.h"
#include "log_capture.h"
#include "server_probe.h"

#include "base/shell_word.h"
#include "net/session/link.h"

#include <errno.h>
#include <stdlib.h>

static void note_fallback(struct server_probe *probe)
{
    const char *line = log_capture_take();
    if (line && probe->status == 0 && link_transport(probe->link) == TRANSPORT_TCP &&
        probe->address->transport == TRANSPORT_AUTO && !probe->why_tcp.text[0])
        error_set(&probe->why_tcp, 0, "%s", line);
}

static void *meet(void *argument)
{
    struct server_probe *probe = argument;
    probe->status = link_open_for_job(probe->address, &probe->credentials, probe->settings,
                                      &probe->link, &probe->error);
    note_fallback(probe);
    return NULL;
}

/* All at once, so that silent servers cost one timeout between them. */
static void meet_all(struct server_probe *probes, size_t count)
{
    for (struct server_probe *probe = probes; probe < probes + count; probe++)
        probe->has_thread = pthread_create(&probe->thread, NULL, meet, probe) == 0;
    for (struct server_probe *probe = probes; probe < probes + count; probe++) {
        if (probe->has_thread)
            pthread_join(probe->thread, NULL);
        else
            meet(probe);
    }
}

static const struct server_probe *
find_earlier(const struct server_probe *probes, const struct server_probe *probe,
             bool (*same)(const struct link *, const struct link *))
{
    for (const struct server_probe *other = probes; other < probe; other++)
        if (other->link && same(other->link, probe->link))
            return other;
    return NULL;
}

static void measure(const struct server_probe *probes, struct server_probe *probe)
{
    const struct server_probe *twin = find_earlier(probes, probe, link_same_server);
    if (twin)
        probe->status =
            error_set(&probe->error, -EEXIST,
                      "servers %s and %s are one and the same; name it once in --servers",
                      link_name(twin->link), link_name(probe->link));
    else
        probe->status =
            speed_test_link(probe->settings, probe->link, &probe->reading, &probe->error);
    note_fallback(probe);
}

static void advise_sound_servers(const struct server_probe *probes, size_t count)
{
    char *list;
    size_t length;
    FILE *out = open_memstream(&list, &length);
    if (!out)
        abort();
    for (const struct server_probe *probe = probes; probe < probes + count; probe++) {
        char name[ADDRESS_TEXT_BYTES];
        if (probe->status < 0)
            continue;
        fputs(ftell(out) > 0 ? "," : "", out);
        if (probe->address->transport != TRANSPORT_AUTO)
            fprintf(out, "%s://", transport_name(probe->address->transport));
        fputs(shell_word(address_format(probe->address, name)).text, out);
    }
    fclose(out);
    findings_fix(NULL, "export FARPAGE_SERVERS=%s", list);
    free(list);
}

/* A job gets by with full servers, and starts without absent ones if enough others answer. */
static enum verdict judge_server(const struct server_probe *probes, size_t count,
                                 const struct server_probe *probe, uint32_t width)
{
    if (probe->status == 0)
        return VERDICT_OK;
    uint32_t others = 0;
    for (const struct server_probe *other = probes; other < probes + count; other++)
        others += other != probe && other->link;
    return probe->status == -ENOSPC || (link_failure_may_pass(probe->status) && others >= width)
               ? VERDICT_WARNING
               : VERDICT_FAILURE;
}

static void judge_pool(const struct server_probe *probes, size_t count, uint32_t width,
                       bool has_disk)
{
    uint32_t sound = 0;
    uint32_t full = 0;
    uint32_t failed = 0;
    uint32_t hosts = 0;
    for (const struct server_probe *probe = probes; probe < probes + count; probe++) {
        sound += probe->status == 0;
        full += probe->status == -ENOSPC;
        failed += probe->verdict == VERDICT_FAILURE;
        hosts += probe->link && !find_earlier(probes, probe, link_same_host);
    }
    if (sound < width) {
        bool spills = has_disk && failed == 0 && sound + full >= width;
        /* If the servers' own failures are the cause, they are not counted again. */
        enum verdict verdict = spills                                ? VERDICT_WARNING
                               : failed > 0 && count - full >= width ? VERDICT_NOTE
                                                                     : VERDICT_FAILURE;
        findings_add("pool", verdict, "%u of %zu servers can take pages, and a job needs %u%s%s",
                     sound, count, width, width > 1 ? " for its --redundancy" : "",
                     spills ? ", so it uses the disk until there is room" : "");
        if (sound > 0)
            findings_fix(NULL, "export FARPAGE_REDUNDANCY=%s", sound > 1 ? "mirror" : "none");
    } else if (failed > 0) {
        findings_add("pool", VERDICT_NOTE, "%u of %zu servers would do, without those that failed",
                     sound, count);
        advise_sound_servers(probes, count);
    } else if (sound + full < count) {
        findings_add("pool", VERDICT_NOTE,
                     "a job starts with %u of %zu servers, and uses the rest once they are up",
                     sound + full, count);
    } else if (hosts < width) {
        findings_add(
            "pool", VERDICT_NOTE,
            "enough servers for --redundancy, but on fewer than %u machines, so losing one "
            "machine counts as losing several servers",
            width);
    } else {
        findings_add("pool", VERDICT_OK, "%u of %zu servers can take pages, and a job %s needs %u",
                     sound, count, width > 1 ? "with this --redundancy" : "without redundancy",
                     width);
    }
}

void check_servers(const struct settings *settings, const struct pool_key *key, bool has_rdma,
                   bool has_disk)
{
    struct server_probe probes[MAX_SERVERS];
    size_t count = settings->servers.count;
    uint32_t width = settings->redundancy.data + settings->redundancy.parity;
    for (size_t i = 0; i < count; i++)
        probes[i] = (struct server_probe){.settings = settings,
                                          .address = &settings->servers.items[i],
                                          .credentials = {key, "farpage doctor"}};
    meet_all(probes, count);

    /* One at a time, since they share this machine's link. */
    for (struct server_probe *probe = probes; probe < probes + count; probe++) {
        if (probe->link)
            measure(probes, probe);
        probe->verdict = judge_server(probes, count, probe, width);
        server_probe_report(probe, has_rdma);
    }
    judge_pool(probes, count, width, has_disk);
    for (struct server_probe *probe = probes; probe < probes + count; probe++)
        if (probe->link)
            link_close(probe->link);
}
