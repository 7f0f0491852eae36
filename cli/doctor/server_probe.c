#include "server_probe.h"

#include "base/quantity.h"
#include "base/shell_word.h"

#include <errno.h>
#include <string.h>

/* Where the packaged server keeps it. */
#define SERVICE_KEY "/etc/farpage/key"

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

void server_probe_report(const struct server_probe *probe, bool has_rdma)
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
