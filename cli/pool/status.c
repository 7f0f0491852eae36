#include "request.h"

#include "admin_connection.h"
#include "base/quantity.h"
#include "base/units.h"
#include "options/json.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define ROW_FORMAT "%-*s  %10s  %10s  %10s  "

struct inquiry {
    const struct address *address;
    const struct pool_request *request;
    pthread_t thread;
    bool has_thread;
    struct admin_connection connection;
    int status;
    struct error error;
};

static void *inquire(void *argument)
{
    struct inquiry *inquiry = argument;
    inquiry->status =
        admin_connection_open(&inquiry->connection, inquiry->address, inquiry->request->key,
                              inquiry->request->timeout, &inquiry->error);
    if (inquiry->status == 0)
        inquiry->status = admin_connection_call(&inquiry->connection, WIRE_SURVEY, &inquiry->error);
    return NULL;
}

static const char *health_of(const struct inquiry *inquiry)
{
    if (inquiry->status == 0)
        return wire_health_names[inquiry->connection.report.server_usage.health];
    if (inquiry->status == -EKEYREJECTED)
        return "wrong key";
    return inquiry->status == -EPROTONOSUPPORT ? "wrong version" : "unreachable";
}

static void print_row(const struct inquiry *inquiry, int name_width)
{
    const char *name = inquiry->connection.peer.name;
    if (inquiry->status < 0) {
        printf(ROW_FORMAT "%4s  %4s  %s: %s\n", name_width, name, "-", "-", "-", "-", "-",
               health_of(inquiry), inquiry->error.text);
        return;
    }
    const struct wire_server_usage *server_usage = &inquiry->connection.report.server_usage;
    printf(ROW_FORMAT "%4u  %4u  %s\n", name_width, name, SIZE_TEXT(server_usage->capacity),
           SIZE_TEXT(server_usage->lent), SIZE_TEXT(server_usage->capacity - server_usage->lent),
           server_usage->jobs, server_usage->lost_jobs, health_of(inquiry));
}

static void print_table(const struct inquiry *inquiries, size_t count)
{
    uint64_t name_width = strlen("SERVER");
    for (size_t i = 0; i < count; i++)
        name_width = max_u64(name_width, strlen(inquiries[i].connection.peer.name));
    printf(ROW_FORMAT "JOBS  LOST  HEALTH\n", (int)name_width, "SERVER", "CAPACITY", "LENT",
           "FREE");
    for (size_t i = 0; i < count; i++)
        print_row(&inquiries[i], (int)name_width);
}

static json_t *describe(const struct inquiry *inquiry)
{
    const char *name = inquiry->connection.peer.name;
    if (inquiry->status < 0)
        return json_pack("{ss ss ss}", "address", name, "health", health_of(inquiry), "error",
                         inquiry->error.text);
    const struct wire_server_usage *server_usage = &inquiry->connection.report.server_usage;
    return json_pack(
        "{ss ss sI sI sI sI sI}", "address", name, "health", health_of(inquiry), "capacity_bytes",
        (json_int_t)server_usage->capacity, "lent_bytes", (json_int_t)server_usage->lent,
        "free_bytes", (json_int_t)(server_usage->capacity - server_usage->lent), "jobs",
        (json_int_t)server_usage->jobs, "lost_jobs", (json_int_t)server_usage->lost_jobs);
}

static void print_json(const struct inquiry *inquiries, size_t count)
{
    json_t *servers = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(servers, describe(&inquiries[i]));
    json_print(stdout,
               json_pack("{si so}", "schema_version", POOL_SCHEMA_VERSION, "servers", servers), 0);
}

int pool_status(const struct pool_request *request)
{
    struct inquiry inquiries[MAX_SERVERS];
    size_t count = request->servers.count;
    for (size_t i = 0; i < count; i++) {
        struct inquiry *inquiry = &inquiries[i];
        *inquiry = (struct inquiry){.address = &request->servers.items[i], .request = request};
        inquiry->has_thread = pthread_create(&inquiry->thread, NULL, inquire, inquiry) == 0;
    }

    bool all_answered = true;
    bool any_wrong_key = false;
    for (size_t i = 0; i < count; i++) {
        if (inquiries[i].has_thread)
            pthread_join(inquiries[i].thread, NULL);
        else
            inquire(&inquiries[i]);
        all_answered &= inquiries[i].status == 0;
        any_wrong_key |= inquiries[i].status == -EKEYREJECTED;
    }

    if (request->json)
        print_json(inquiries, count);
    else
        print_table(inquiries, count);
    for (size_t i = 0; i < count; i++)
        admin_connection_close(&inquiries[i].connection);
    if (any_wrong_key)
        return EXIT_FARPAGE;
    return all_answered ? EXIT_SUCCESS : EXIT_FAILURE;
}
