/* Meets the servers as a job would, and judges them as a pool. */

#include "checks.h"
#include "log_capture.h"
#include "server_probe.h"

#include "base/shell_word.h"
#include "net/session/link.h"

#include <errno.h>
#include <stdlib.h>

static void note_fallback(struct server_probe *server_probe)
{
    const char *line = log_capture_take();
    if (line && server_probe->status == 0 && link_transport(server_probe->link) == TRANSPORT_TCP &&
        server_probe->address->transport == TRANSPORT_AUTO && !server_probe->why_tcp.text[0])
        error_set(&server_probe->why_tcp, 0, "%s", line);
}

static void *meet(void *argument)
{
    struct server_probe *server_probe = argument;
    server_probe->status =
        link_open_for_job(server_probe->address, &server_probe->credentials, server_probe->settings,
                          &server_probe->link, &server_probe->error);
    note_fallback(server_probe);
    return NULL;
}

/* All at once, so that silent servers cost one timeout between them. */
static void meet_all(struct server_probe *server_probes, size_t count)
{
    for (struct server_probe *server_probe = server_probes; server_probe < server_probes + count;
         server_probe++)
        server_probe->has_thread =
            pthread_create(&server_probe->thread, NULL, meet, server_probe) == 0;
    for (struct server_probe *server_probe = server_probes; server_probe < server_probes + count;
         server_probe++) {
        if (server_probe->has_thread)
            pthread_join(server_probe->thread, NULL);
        else
            meet(server_probe);
    }
}

static const struct server_probe *
find_earlier(const struct server_probe *server_probes, const struct server_probe *server_probe,
             bool (*same)(const struct link *, const struct link *))
{
    for (const struct server_probe *other = server_probes; other < server_probe; other++)
        if (other->link && same(other->link, server_probe->link))
            return other;
    return NULL;
}

static void measure(const struct server_probe *server_probes, struct server_probe *server_probe)
{
    const struct server_probe *twin = find_earlier(server_probes, server_probe, link_same_server);
    if (twin)
        server_probe->status =
            error_set(&server_probe->error, -EEXIST,
                      "servers %s and %s are one and the same; name it once in --servers",
                      link_name(twin->link), link_name(server_probe->link));
    else
        server_probe->status = speed_test_link(server_probe->settings, server_probe->link,
                                               &server_probe->reading, &server_probe->error);
    note_fallback(server_probe);
}

static void advise_sound_servers(const struct server_probe *server_probes, size_t count,
                                 struct findings *findings)
{
    char *list;
    size_t length;
    FILE *out = open_memstream(&list, &length);
    if (!out)
        abort();
    const char *separator = "";
    for (const struct server_probe *server_probe = server_probes;
         server_probe < server_probes + count; server_probe++) {
        char name[ADDRESS_TEXT_BYTES];
        if (server_probe->status < 0)
            continue;
        fputs(separator, out);
        if (server_probe->address->transport != TRANSPORT_AUTO)
            fprintf(out, "%s://", transport_name(server_probe->address->transport));
        fputs(shell_word(address_format(server_probe->address, name)).text, out);
        separator = ",";
    }
    fclose(out);
    findings_fix(findings, NULL, "export FARPAGE_SERVERS=%s", list);
    free(list);
}

/* A job gets by with full servers, and starts without absent ones if enough others answer. */
static enum verdict judge_server(const struct server_probe *server_probes, size_t count,
                                 const struct server_probe *server_probe, uint32_t width)
{
    if (server_probe->status == 0)
        return VERDICT_OK;
    uint32_t others = 0;
    for (const struct server_probe *other = server_probes; other < server_probes + count; other++)
        others += other != server_probe && other->link;
    return server_probe->status == -ENOSPC ||
                   (link_failure_may_pass(server_probe->status) && others >= width)
               ? VERDICT_WARNING
               : VERDICT_FAILURE;
}

static void judge_pool(const struct server_probe *server_probes, size_t count, uint32_t width,
                       bool has_disk, struct findings *findings)
{
    uint32_t sound = 0;
    uint32_t full = 0;
    uint32_t failed = 0;
    uint32_t hosts = 0;
    for (const struct server_probe *server_probe = server_probes;
         server_probe < server_probes + count; server_probe++) {
        sound += server_probe->status == 0;
        full += server_probe->status == -ENOSPC;
        failed += server_probe->verdict == VERDICT_FAILURE;
        hosts += server_probe->link && !find_earlier(server_probes, server_probe, link_same_host);
    }
    if (sound < width) {
        bool spills = has_disk && failed == 0 && sound + full >= width;
        /* If the servers' own failures are the cause, they are not counted again. */
        enum verdict verdict = spills                                ? VERDICT_WARNING
                               : failed > 0 && count - full >= width ? VERDICT_NOTE
                                                                     : VERDICT_FAILURE;
        findings_add(findings, "pool", verdict,
                     "%u of %zu servers can take pages, and a job needs %u%s%s", sound, count,
                     width, width > 1 ? " for its --redundancy" : "",
                     spills ? ", so it uses the disk until there is room" : "");
        if (sound > 0)
            findings_fix(findings, NULL, "export FARPAGE_REDUNDANCY=%s",
                         sound > 1 ? "mirror" : "none");
    } else if (failed > 0) {
        findings_add(findings, "pool", VERDICT_NOTE,
                     "%u of %zu servers would do, without those that failed", sound, count);
        advise_sound_servers(server_probes, count, findings);
    } else if (sound + full < count) {
        findings_add(findings, "pool", VERDICT_NOTE,
                     "a job starts with %u of %zu servers, and uses the rest once they are up",
                     sound + full, count);
    } else if (hosts < width) {
        findings_add(
            findings, "pool", VERDICT_NOTE,
            "enough servers for --redundancy, but on fewer than %u machines, so losing one "
            "machine counts as losing several servers",
            width);
    } else {
        findings_add(findings, "pool", VERDICT_OK,
                     "%u of %zu servers can take pages, and a job %s needs %u", sound, count,
                     width > 1 ? "with this --redundancy" : "without redundancy", width);
    }
}

void check_servers(struct findings *findings, const struct settings *settings,
                   const struct pool_key *key, bool has_rdma, bool has_disk)
{
    struct server_probe server_probes[MAX_SERVERS];
    size_t count = settings->servers.count;
    uint32_t width = settings->redundancy.data + settings->redundancy.parity;
    for (size_t i = 0; i < count; i++)
        server_probes[i] = (struct server_probe){.settings = settings,
                                                 .address = &settings->servers.items[i],
                                                 .credentials = {key, "farpage doctor"}};
    meet_all(server_probes, count);

    /* One at a time, since they share this machine's link. */
    for (struct server_probe *server_probe = server_probes; server_probe < server_probes + count;
         server_probe++) {
        if (server_probe->link)
            measure(server_probes, server_probe);
        server_probe->verdict = judge_server(server_probes, count, server_probe, width);
        server_probe_report(server_probe, has_rdma, findings);
    }
    judge_pool(server_probes, count, width, has_disk, findings);
    for (struct server_probe *server_probe = server_probes; server_probe < server_probes + count;
         server_probe++)
        if (server_probe->link)
            link_close(server_probe->link);
}
