#include "ops/metrics.h"

#include "ops/exposition.h"
#include "tcp/listener.h"

#include <errno.h>
#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_CONNECTIONS = 64,
    MAX_CONNECTIONS_PER_HOST = 16,
    SILENCE_SECONDS = 5,
};

/* The caller frees it. NULL: out of memory. */
static char *describe(struct server *server)
{
    struct metrics_snapshot metrics_snapshot = {.quota = server->allocator.quota,
                                                .counters = &counters};
    struct wire_job *jobs = job_table_survey(&server->job_table, &metrics_snapshot.server_usage);
    metrics_snapshot.jobs = jobs;
    char *text = NULL;
    size_t length;
    FILE *out = jobs ? open_memstream(&text, &length) : NULL;
    bool is_whole = out && exposition_write(&metrics_snapshot, out) == 0 && !ferror(out);
    if (out && fclose(out) != 0)
        is_whole = false;
    free(jobs);
    if (is_whole)
        return text;
    free(text);
    return NULL;
}

static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status, const char *text)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_MUST_COPY);
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, EXPOSITION_CONTENT_TYPE);
    MHD_add_response_header(response, MHD_HTTP_HEADER_X_CONTENT_TYPE_OPTIONS, "nosniff");
    MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

/* An answer that comes with the headers' end refuses any body, and closes the connection. */
static enum MHD_Result answer(void *server, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *body,
                              size_t *body_bytes, void **state)
{
    (void)version, (void)body, (void)body_bytes, (void)state;
    if (strcmp(path, "/metrics") != 0)
        return respond(connection, MHD_HTTP_NOT_FOUND, "The metrics are at /metrics.\n");
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
        return respond(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "Use GET.\n");
    char *text = describe(server);
    enum MHD_Result result = text ? respond(connection, MHD_HTTP_OK, text) : MHD_NO;
    free(text);
    return result;
}

static int open_listener(const struct address *address, union endpoint *endpoint,
                         struct error *error)
{
    int status = tcp_listener_resolve(address, endpoint, error);
    if (status < 0)
        return status;
    int listener = tcp_listener_open(endpoint, error);
    if (listener < 0)
        return error_set(error, listener,
                         "cannot listen there (%s); give an address of this machine, and a free "
                         "port above 1023",
                         strerror(-listener));
    return listener;
}

int metrics_start(struct server *server, const struct address *address, struct error *error)
{
    char name[ADDRESS_TEXT_BYTES];
    union endpoint endpoint;
    int listener = open_listener(address, &endpoint, error);
    if (listener < 0)
        return error_set(error, listener, "--metrics-listen '%s': %s",
                         address_format(address, name), error->text);

    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, listener, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS, NULL},
        {MHD_OPTION_PER_IP_CONNECTION_LIMIT, MAX_CONNECTIONS_PER_HOST, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, SILENCE_SECONDS, NULL},
        {MHD_OPTION_END, 0, NULL},
    };
    if (!MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD, 0, NULL, NULL, answer, server,
                          MHD_OPTION_ARRAY, options, MHD_OPTION_END))
        return error_set(error, -EAGAIN,
                         "cannot start a thread for the metrics; raise `ulimit -u` or `ulimit -v`");
    printf("metrics on %s\n", endpoint_format(&endpoint, name));
    return 0;
}
