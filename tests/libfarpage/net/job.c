#include "job.h"

#include "base/clock.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>

void job_open(struct job *job, const struct address *server, uint32_t depth, uint64_t timeout)
{
    job_open_as(job, server, NULL, depth, timeout);
}

void job_open_as(struct job *job, const struct address *server,
                 const struct credentials *credentials, uint32_t depth, uint64_t timeout)
{
    *job = (struct job){.sleeps_until_woken = timeout == LONG_TIMEOUT};
    cr_assert_eq(link_open(server, credentials, timeout, &job->link, &job->error), 0, "%s",
                 job->error.text);
    cr_assert_eq(arena_create(ARENA_BYTES, &job->arena), 0);
    job->memory = arena_memory(job->arena);
    cr_assert_eq(channel_open(job->link, job->arena, depth, &job->channel, &job->error), 0, "%s",
                 job->error.text);
}

void job_close(struct job *job)
{
    channel_close(job->channel);
    arena_destroy(job->arena);
    link_close(job->link);
}

struct slab job_borrow(struct job *job)
{
    struct slab slab;
    cr_assert_eq(link_borrow_slab(job->link, &slab, &job->error), 0, "%s", job->error.text);
    return slab;
}

int job_await(struct job *job, struct transfer **done)
{
    struct pollfd watched = {.fd = channel_descriptor(job->channel), .events = POLLIN};
    int count;
    while ((count = channel_reap(job->channel, done, &job->error)) == 0) {
        if (channel_prepare_wait(job->channel))
            poll(&watched, 1, job->sleeps_until_woken ? -1 : PATIENCE_TICK_MS);
    }
    return count;
}

int job_transfer(struct job *job, enum transfer_kind kind, struct slab slab, uint32_t offset,
                 uint32_t length)
{
    job->single = (struct transfer){
        .kind = kind, .slab = slab, .offset = offset, .length = length, .buffer = job->memory};
    channel_submit(job->channel, &job->single);
    struct transfer *done;
    int count = job_await(job, &done);
    cr_assert(count < 0 || (count == 1 && done == &job->single));
    return count < 0 ? count : 0;
}

void job_move(struct job *job, enum transfer_kind kind, struct slab slab, uint32_t offset,
              uint32_t length)
{
    cr_assert_eq(job_transfer(job, kind, slab, offset, length), 0, "%s", job->error.text);
}

void job_check_round_trip(struct job *job, struct slab slab, uint8_t value)
{
    memset(job->memory, value, PAGE_BYTES);
    job_move(job, TRANSFER_WRITE, slab, 0, PAGE_BYTES);
    memset(job->memory, ~value, PAGE_BYTES);
    job_move(job, TRANSFER_READ, slab, 0, PAGE_BYTES);
    cr_assert(is_filled_with(job->memory, PAGE_BYTES, value));
}

bool is_filled_with(const uint8_t *bytes, size_t length, uint8_t value)
{
    return bytes[0] == value && memcmp(bytes, bytes + 1, length - 1) == 0;
}

void refuse_system_call(long number, int failure)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (uint32_t)failure),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {COUNT_OF(steps), steps};
    cr_assert_eq(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    cr_assert_eq(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), 0);
}

uint64_t process_status(pid_t pid, const char *field)
{
    char path[64];
    char text[2 * PAGE_BYTES] = "";
    snprintf(path, sizeof path, "/proc/%d/status", pid);
    FILE *file = fopen(path, "re");
    cr_assert_not_null(file);
    size_t length = fread(text, 1, sizeof text - 1, file);
    fclose(file);
    cr_assert_gt(length, 0);
    const char *found = strstr(text, field);
    cr_assert_not_null(found);
    return strtoull(found + strlen(field), NULL, 10);
}
