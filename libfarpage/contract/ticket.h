#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

#define TICKET_VARIABLE "FARPAGE_INTERNAL_JOB"
#define STARTER_VARIABLE "FARPAGE_INTERNAL_STARTER" /* For the pager: who started it. */
/* For the pager: its starter reports a refusal, so it does not. */
#define DISCREET_VARIABLE "FARPAGE_INTERNAL_DISCREET"
#define ROLL_NAME "farpage-job"

/* The descriptor on which a starting pager writes its ticket, once it is ready. */
enum {
    READY_DESCRIPTOR = 3
};

/* Changes whenever anything in this folder does, so that parts of two releases do not meet. */
enum {
    CONTRACT_VERSION = 2
};

enum {
    TICKET_SETTINGS = 32
};

struct secret {
    uint64_t words[2];
};

/* How a job's processes find their pager. They inherit it in their environment. */
struct ticket {
    uint32_t version;
    int32_t pager_pid;
    int32_t roll_descriptor; /* In the pager. Each process of the job holds a lock on this file. */
    uint8_t quiet;
    uint8_t wants_stats;
    uint16_t unused;
    uint16_t settings[TICKET_SETTINGS]; /* Digests of the job's FARPAGE_* variables. */
    uint64_t socket_name;
    /* Anybody can connect to an abstract socket, or take its name once the pager has gone. */
    struct secret member_secret;
    struct secret pager_secret;
};

/* What a pager that cannot start writes in place of a ticket. The length tells them apart. */
struct refusal {
    int32_t status;
    struct error error;
};

enum {
    TICKET_ENTRY_BYTES = sizeof TICKET_VARIABLE + 2 * sizeof(struct ticket) + 1
};

/* Writes "VARIABLE=value". */
void ticket_format(const struct ticket *ticket, char entry[TICKET_ENTRY_BYTES]);
bool ticket_parse(const char *value, struct ticket *ticket);

void ticket_note_settings(struct ticket *ticket, char *const *environment);

/* The first "FARPAGE_NAME=value" that the job did not start with, or NULL. */
const char *ticket_find_other_setting(const struct ticket *ticket, char *const *environment);

socklen_t ticket_address(const struct ticket *ticket, struct sockaddr_un *address);
bool secret_equal(const struct secret *a, const struct secret *b);
