/* Meets the servers as a job would, and judges them as a pool. */

#include "checks.h"
#include "log_capture.h"
#include "server_probe.h"

#include "base/shell_word.h"
#include "net/session/link.h"

#include <errno.h>
#include <stdlib.h>

static void note_fallback(struct visit *visit)
{
    const char *line = overhear_take();
    if (line && visit->status == 0 && link_transport(visit->link) == TRANSPORT_TCP &&
        visit->address->transport == TRANSPORT_AUTO && !visit->why_tcp.text[0])
        error_set(&visit->why_tcp, 0, "%s", line);
}

static void *meet(void *argument)
{
    struct visit *visit = argument;
    visit->status = link_open_for_job(visit->address, &visit->credentials, visit->settings,
                                      &visit->link, &visit->error);
    note_fallback(visit);
    return NULL;
}

/* All at once, so that silent servers cost one timeout between them. */
static void meet_all(struct visit *visits, size_t count)
{
    for (struct visit *visit = visits; visit < visits + count; visit++)
        visit->has_thread = pthread_create(&visit->thread, NULL, meet, visit) == 0;
    for (struct visit *visit = visits; visit < visits + count; visit++) {
        if (visit->has_thread)
            pthread_join(visit->thread, NULL);
        else
            meet(visit);
    }
}

static const struct visit *find_earlier(const struct visit *visits, const struct visit *visit,
                                        bool (*same)(const struct link *, const struct link *))
{
    for (const struct visit *other = visits; other < visit; other++)
        if (other->link && same(other->link, visit->link))
            return other;
    return NULL;
}

static void measure(const struct visit *visits, struct visit *visit)
{
    const struct visit *twin = find_earlier(visits, visit, link_same_server);
    if (twin)
        visit->status =
            error_set(&visit->error, -EEXIST,
                      "servers %s and %s are one and the same; name it once in --servers",
                      link_name(twin->link), link_name(visit->link));
    else
        visit->status = gauge_link(visit->settings, visit->link, &visit->reading, &visit->error);
    note_fallback(visit);
}

static void advise_sound_servers(const struct visit *visits, size_t count,
                                 struct findings *findings)
{
    char *list;
    size_t length;
    FILE *out = open_memstream(&list, &length);
    if (!out)
        abort();
    const char *separator = "";
    for (const struct visit *visit = visits; visit < visits + count; visit++) {
        char name[ADDRESS_TEXT_BYTES];
        if (visit->status < 0)
            continue;
        fputs(separator, out);
        if (visit->address->transport != TRANSPORT_AUTO)
            fprintf(out, "%s://", transport_name(visit->address->transport));
        fputs(shell_word(address_format(visit->address, name)).text, out);
        separator = ",";
    }
    fclose(out);
    findings_fix(findings, NULL, "export FARPAGE_SERVERS=%s", list);
    free(list);
}

/* A job gets by with full servers, and starts without absent ones if enough others answer. */
static enum verdict judge_server(const struct visit *visits, size_t count,
                                 const struct visit *visit, uint32_t width)
{
    if (visit->status == 0)
        return VERDICT_OK;
    uint32_t others = 0;
    for (const struct visit *other = visits; other < visits + count; other++)
        others += other != visit && other->link;
    return visit->status == -ENOSPC || (link_failure_may_pass(visit->status) && others >= width)
               ? VERDICT_WARNING
               : VERDICT_FAILURE;
}

static void judge_pool(const struct visit *visits, size_t count, uint32_t width, bool has_disk,
                       struct findings *findings)
{
    uint32_t sound = 0;
    uint32_t full = 0;
    uint32_t failed = 0;
    uint32_t hosts = 0;
    for (const struct visit *visit = visits; visit < visits + count; visit++) {
        sound += visit->status == 0;
        full += visit->status == -ENOSPC;
        failed += visit->verdict == VERDICT_FAILURE;
        hosts += visit->link && !find_earlier(visits, visit, link_same_host);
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
        advise_sound_servers(visits, count, findings);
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
    struct visit visits[MAX_SERVERS];
    size_t count = settings->servers.count;
    uint32_t width = settings->redundancy.data + settings->redundancy.parity;
    for (size_t i = 0; i < count; i++)
        visits[i] = (struct visit){.settings = settings,
                                   .address = &settings->servers.items[i],
                                   .credentials = {key, "farpage doctor"}};
    meet_all(visits, count);

    /* One at a time, since they share this machine's link. */
    for (struct visit *visit = visits; visit < visits + count; visit++) {
        if (visit->link)
            measure(visits, visit);
        visit->verdict = judge_server(visits, count, visit, width);
        visit_report(visit, has_rdma, findings);
    }
    judge_pool(visits, count, width, has_disk, findings);
    for (struct visit *visit = visits; visit < visits + count; visit++)
        if (visit->link)
            link_close(visit->link);
}
