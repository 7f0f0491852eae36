/* The local tier's file, opened and used with the job's own code. */

#include "checks.h"

#include "base/quantity.h"
#include "base/shell_word.h"
#include "store/disk/queue.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#define MEMORY_INSTEAD "far pages stay in this machine's memory"
#define NO_STAND_IN "a job waits while its servers are full or away"

static int carry(struct disk_queue *queue, enum transfer_kind kind, uint64_t offset, uint8_t *block)
{
    struct transfer transfer = {
        .kind = kind, .slab.remote_address = offset, .length = DISK_BLOCK_BYTES};
    transfer.buffer = block;
    disk_queue_submit(queue, &transfer);
    while (!disk_queue_reap(queue)) {
        int descriptor = disk_queue_prepare_wait(queue);
        if (descriptor >= 0)
            poll(&(struct pollfd){descriptor, POLLIN, 0}, 1, -1);
    }
    return transfer.failed ? disk_queue_last_failure(queue) : 0;
}

/* -ENOSPC: it takes no page, which a job gets by with. */
static int try_block(struct disk_file *file, struct disk_queue *queue, struct error *error)
{
    uint8_t written[DISK_BLOCK_BYTES];
    uint8_t fetched[DISK_BLOCK_BYTES] = {0};
    for (size_t i = 0; i < sizeof written; i++)
        written[i] = (uint8_t)i;
    uint64_t offset;
    int status = disk_file_take_slab(file, &offset, error);
    if (status < 0)
        return status;
    status = carry(queue, TRANSFER_WRITE, offset, written);
    if (status < 0)
        return disk_file_explain(file, status, error);
    status = carry(queue, TRANSFER_READ, offset, fetched);
    if (status < 0 || memcmp(written, fetched, sizeof written) != 0)
        return error_set(error, -EIO, "%s did not give back what was written (%s); check that disk",
                         file->name, status < 0 ? strerror(-status) : "the bytes differ");
    return 0;
}

static int try_file(struct disk_file *file, struct error *error)
{
    struct disk_queue *queue;
    int status = disk_queue_open(file, false, &queue, error);
    if (status < 0)
        return status;
    status = try_block(file, queue, error);
    disk_queue_close(queue);
    return status;
}

static void report_file(const struct settings *settings, const struct disk_file *file)
{
    bool is_second_choice =
        *settings->spill_dir && strcmp(settings->spill_dir, file->directory) != 0;
    json_t *finding = findings_add("disk", VERDICT_OK, "a job may keep up to %s in '%s'%s",
                                   SIZE_TEXT(file->capacity), file->directory,
                                   is_second_choice ? ", since TMPDIR will not do" : "");
    json_set_text(finding, "directory", file->directory);
    json_set_count(finding, "capacity_bytes", file->capacity);
}

static void advise(const struct settings *settings, const struct error *error)
{
    if (settings->spill == SPILL_NAMED && access(settings->spill_dir, F_OK) != 0 && errno == ENOENT)
        findings_fix(NULL, "mkdir -p %s", shell_word(settings->spill_dir).text);
    else if (strstr(error->text, "`ulimit -f`"))
        findings_fix(NULL, "ulimit -f hard");
    else
        findings_fix(NULL,
                     "df -hT -t ext4 -t xfs -t btrfs  # name a directory on one with --spill-dir");
}

static void report_lack(const struct settings *settings, int status, const struct error *error)
{
    bool has_servers = settings->servers.count > 0;
    const char *outcome = has_servers ? NO_STAND_IN : MEMORY_INSTEAD;
    if (!error->text[0]) {
        findings_add("disk", VERDICT_NOTE, "none is used with %s, so %s",
                     settings->spill == SPILL_NONE ? "--spill-dir none" : "--store-numa-node",
                     outcome);
        return;
    }
    if (settings->spill == SPILL_NAMED || (status != -ENODEV && status != -ENOSPC))
        findings_add("disk", VERDICT_FAILURE, "%s", error->text);
    else
        findings_add("disk", has_servers ? VERDICT_NOTE : VERDICT_WARNING, "%s, because %s",
                     outcome, error->text);
    advise(settings, error);
}

bool check_disk(const struct settings *settings)
{
    struct disk_file *file;
    struct error error;
    int status = disk_file_open(settings, &file, &error);
    if (status == 0) {
        status = try_file(file, &error);
        if (status == 0)
            report_file(settings, file);
        disk_file_close(file);
    }
    if (status < 0)
        report_lack(settings, status, &error);
    return status == 0;
}
