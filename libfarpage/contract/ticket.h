#pragma once

#include "base/error.h"
#include "contract/procfs.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

#define TICKET_VARIABLE "FARPAGE_INTERNAL_JOB"
#define STARTER_VARIABLE "FARPAGE_INTERNAL_STARTER" /* For the pager: who started it. */
/* For the pager: its starter reports a refusal, so it does not. */
#define DISCREET_VARIABLE "FARPAGE_INTERNAL_DISCREET"
/* For the pager: the ticket that its starter had inherited. */
#define OUTER_VARIABLE "FARPAGE_INTERNAL_OUTER_JOB"
#define MEMBER_FILE_PREFIX "farpage-job-"

/* The descriptor on which a starting pager writes its ticket, once it is ready. */
enum {
    READY_DESCRIPTOR = 3
};

/* Changes whenever anything in this folder does, so that parts of two releases do not meet. */
enum {
    CONTRACT_VERSION = 3
};

enum {
    TICKET_SETTINGS = 32,
    TICKET_OUTER_JOBS = 4
};

enum starter_kind {
    STARTER_PROGRAM, /* Under a bare LD_PRELOAD. */
    STARTER_LAUNCHER,
    STARTER_REGIONS, /* What it execs is no part of the job. */
};

struct secret {
    uint64_t words[2];
};

/* How a job's processes find their pager. They inherit it in their environment. */
struct ticket {
    uint32_t version;
    int32_t pager_pid;
    int32_t member_file_descriptor; /* In the pager. Each process of the job holds a lock on this
                                       file. */
    uint8_t quiet;
    uint8_t wants_stats;
    uint8_t starter_kind;
    uint8_t member_file_has_marks;      /* It holds a struct syscall_marks. */
    uint16_t settings[TICKET_SETTINGS]; /* Digests of the job's FARPAGE_* variables. */
    uint64_t member_file_device;
    uint64_t member_file_inode;
    uint64_t pager_start_time;
    struct process_id starter;
    uint64_t socket_name;
    /* The socket names of the jobs that this one was started in. It stops when one of them does. */
    uint64_t outer_names[TICKET_OUTER_JOBS];
    /* Anybody can connect to an abstract socket, or take its name once the pager has gone. */
    struct secret member_secret;
    struct secret pager_secret;
};

/* What a pager that cannot start writes in place of a ticket. The length tells them apart. */
struct refusal {
    int32_t status;
    uint32_t limit; /* An enum limit. With one, the program runs without a pager. */
    struct error error;
};

enum {
    TICKET_ENTRY_BYTES = sizeof TICKET_VARIABLE + 2 * sizeof(struct ticket) + 1,
    TICKET_NAME_BYTES = 2 * sizeof(uint64_t) + 1,
    MEMBER_FILE_NAME_BYTES =
        sizeof MEMBER_FILE_PREFIX + (1 + TICKET_OUTER_JOBS) * 2 * sizeof(uint64_t)
};

_Static_assert((int)TICKET_ENTRY_BYTES <= (int)PROCFS_RECORD_BYTES, "members are found by it");

/* Writes "VARIABLE=value". */
void ticket_format(const struct ticket *ticket, char entry[TICKET_ENTRY_BYTES]);
bool ticket_parse(const char *value, struct ticket *ticket);

/* The job's name, as in its own ticket and member file, and in those of jobs nested in it. */
void ticket_name(const struct ticket *ticket, char name[TICKET_NAME_BYTES]);
void ticket_member_file_name(const struct ticket *ticket, char name[MEMBER_FILE_NAME_BYTES]);

/* `outer` may be NULL. */
void ticket_nest(struct ticket *ticket, const char *outer);

void ticket_note_settings(struct ticket *ticket, char *const *environment);

/* The first "FARPAGE_NAME=value" that the job did not start with, or NULL. */
const char *ticket_find_other_setting(const struct ticket *ticket, char *const *environment);

socklen_t ticket_address(const struct ticket *ticket, struct sockaddr_un *address);
bool secret_equal(const struct secret *a, const struct secret *b);

/*
 * A process that connects to this SOCK_SEQPACKET socket has the pager measure the job's memory at
 * once. Nothing is sent either way: the pager hangs up when it is done.
 */
socklen_t footprint_address(const struct ticket *ticket, struct sockaddr_un *address);
