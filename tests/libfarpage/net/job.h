#pragma once

/* A job's side of the network layer: a link, an arena and one channel. */

#include "base/units.h"
#include "net/session/channel.h"
#include "server_fixture.h"

#include <criterion/criterion.h>
#include <string.h>

#define SLAB_BYTES (4 * MIB)
#define ARENA_BYTES (2 * MIB)

/* The first is never meant to pass, and the second always is. */
#define LONG_TIMEOUT (120 * SECOND)
#define SHORT_TIMEOUT (3 * SECOND)

#define assert_contains(text, part) cr_assert(strstr(text, part), "no '%s' in: %s", part, text)

struct job {
    struct link *link;
    struct arena *arena;
    uint8_t *memory;
    struct channel *channel;
    struct transfer single;
    bool sleeps_until_woken; /* Makes a lost wake-up a hang, where a tick would hide it. */
    struct error error;
};

void job_open(struct job *job, const struct address *server, uint32_t depth, uint64_t timeout);
void job_open_as(struct job *job, const struct address *server,
                 const struct credentials *credentials, uint32_t depth, uint64_t timeout);
void job_close(struct job *job);
struct slab job_borrow(struct job *job);

/* Reaps, sleeping between tries, until something finishes or the channel fails. */
int job_await(struct job *job, struct transfer **done);

/* One transfer through the start of the arena, awaited. Returns 0 or the channel's failure. */
int job_transfer(struct job *job, enum transfer_kind kind, struct slab slab, uint32_t offset,
                 uint32_t length);

/* The same, for one that must succeed. */
void job_move(struct job *job, enum transfer_kind kind, struct slab slab, uint32_t offset,
              uint32_t length);

/* Writes a page of `value` and reads it back. */
void job_check_round_trip(struct job *job, struct slab slab, uint8_t value);

bool is_filled_with(const uint8_t *bytes, size_t length, uint8_t value);

/* A number from /proc/PID/status, such as that after "RssAnon:". */
uint64_t process_status(pid_t pid, const char *field);

/* Makes a system call fail with `failure` in this process and its children, as a sandbox does. */
void refuse_system_call(long number, int failure);
