/* Meets the servers as a job would, and judges them as a pool. */

#include "checks.h"

#include "base/quantity.h"
#include "base/shell_word.h"
#include "net/session/link.h"
#include "speed_test.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

/* Where the packaged server keeps it. */
#define SERVICE_KEY "/etc/farpage/key"

/* What became of one server. */
struct server_probe {
    const struct settings *settings;
    const struct address *address;
    struct credentials credentials;
    pthread_t thread;
    bool has_thread;
    struct link *link; /* NULL if it could not be opened. */
    int status;
    enum verdict verdict;
    struct error error;
    struct error why_tcp; /* Empty unless RDMA was tried in vain. */
    struct speed_test_result reading;
};

static void note_fallback(struct server_probe *probe)
{
    const char *line = findings_take_log_line();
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

static bool says(const struct server_probe *probe, const char *phrase)
{
    return strstr(probe->error.text, phrase) != NULL;
}

static bool is_loopback(const char *host)
{
    return strcmp(host, "localhost") == 0 || strcmp(host, "::1") == 0 ||
           strncmp(host, "127.", strlen("127.")) == 0;
}

/* Beyond loopback a server wants a key, whether or not this side has one yet. */
static void advise_starting(const struct server_probe *probe, const char *name)
{
    const char *host = probe->address->host;
    const char *key = probe->settings->key_file;
    if (!*key && is_loopback(host))
        findings_fix(host, "farpage-memserver --listen %s", shell_word(name).text);
    else
        findings_fix(host, "farpage-memserver --listen %s --key-file %s", shell_word(name).text,
                     shell_word(*key ? key : "pool.key").text);
}

static void advise_pool_command(const struct server_probe *probe, const char *command,
                                const char *name)
{
    const char *key = probe->settings->key_file;
    findings_fix(NULL, "farpage pool %s %s%s%s", command, shell_word(name).text,
                 *key ? " --key-file " : "", *key ? shell_word(key).text : "");
}

/* Where only the server's side knows the cure, the command shows what is needed to find it. */
static void advise(const struct server_probe *probe, const char *name)
{
    const char *host = probe->address->host;
    if (says(probe, "cannot find server "))
        findings_fix(NULL, "getent hosts %s", shell_word(host).text);
    else if (says(probe, "cannot use RDMA "))
        findings_fix(NULL, "farpage doctor --servers tcp://%s", shell_word(name).text);
    else if (says(probe, "cannot reach server ") || says(probe, " has no key"))
        advise_starting(probe, name);
    else if (probe->status == -EKEYREJECTED)
        findings_fix(NULL,
                     "(umask 077; ssh -- %s sudo cat " SERVICE_KEY
                     " >server.key) && export FARPAGE_KEY_FILE=\"$PWD/server.key\"",
                     shell_word(host).text);
    else if (probe->status == -EPROTONOSUPPORT)
        findings_fix(host, "farpage-memserver --version  # here it is " FARPAGE_VERSION);
    else if (says(probe, " is drained "))
        advise_pool_command(probe, "drain --cancel", name);
    else if (probe->status == -ENOSPC || says(probe, " too many connections"))
        advise_pool_command(probe, "status", name);
    else if (probe->status == -EBADMSG)
        advise_pool_command(probe, "drain", name);
    else if (probe->status != -EEXIST)
        findings_fix(host, "sudo ss -ltnp sport = :%u", probe->address->port);
}

static json_t *report_reading(const struct server_probe *probe, const char *name)
{
    const struct speed_test_result *reading = &probe->reading;
    json_t *finding = findings_add(
        "server", VERDICT_OK, "%s over %s, %s: %.1f µs a page, reads %s/s, writes %s/s, %s free",
        name, transport_name(reading->transport),
        probe->credentials.key ? "with the key" : "no key", (double)reading->latency / 1e3,
        SIZE_TEXT(reading->read_rate), SIZE_TEXT(reading->write_rate),
        SIZE_TEXT(reading->free_bytes));
    json_set_text(finding, "transport", transport_name(reading->transport));
    json_set_count(finding, "latency_ns", reading->latency);
    json_set_count(finding, "read_bytes_per_second", reading->read_rate);
    json_set_count(finding, "write_bytes_per_second", reading->write_rate);
    json_set_count(finding, "free_bytes", reading->free_bytes);
    return finding;
}

/* Adds its finding, with the command that mends it. */
static void report_server(const struct server_probe *probe, bool has_rdma)
{
    char name[ADDRESS_TEXT_BYTES];
    address_format(probe->address, name);
    json_t *finding = probe->status == 0
                          ? report_reading(probe, name)
                          : findings_add("server", probe->verdict, "%s", probe->error.text);
    if (probe->status < 0)
        advise(probe, name);
    json_set_text(finding, "address", name);
    if (probe->status == 0 && has_rdma && probe->why_tcp.text[0])
        findings_add("transport", VERDICT_NOTE, "%s", probe->why_tcp.text);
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
        report_server(probe, has_rdma);
    }
    judge_pool(probes, count, width, has_disk);
    for (struct server_probe *probe = probes; probe < probes + count; probe++)
        if (probe->link)
            link_close(probe->link);
}
