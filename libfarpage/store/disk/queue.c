#include "store/disk/queue.h"

#include "base/units.h"
#include "store/disk/driver.h"

#include <openssl/evp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

/* Writes, and reads of parts of blocks, pass through a buffer of this many blocks. */
enum {
    BUFFER_BLOCKS = 128,
    TWEAK_BYTES = 16,
};

struct pending_io {
    struct disk_operation operation;
    struct transfer *transfer;
};

struct waiting_list {
    struct transfer *first;
    struct transfer **end;
};

struct disk_queue {
    struct disk_file *file;
    struct disk_driver *driver;
    EVP_CIPHER_CTX *encrypting;
    EVP_CIPHER_CTX *decrypting;
    struct arena *buffer;
    uint8_t is_taken[BUFFER_BLOCKS];
    uint32_t blocks_touched;
    struct waiting_list urgent;
    struct waiting_list ordinary;
    bool has_submissions; /* Submissions since the last reaping. */
    uint32_t flying;
    struct disk_operation *free_ios;
    struct pending_io pending_ios[DISK_DEPTH];
    int last_failure;
};

static int open_driver(struct disk_queue *queue, bool roams, struct error *error)
{
    int status = roams ? -ENOTSUP : disk_driver_open_uring(&queue->driver);
    if (status < 0 && !roams)
        log_line(LOG_DEBUG, "io_uring is not available (%s); using plain calls for the disk",
                 strerror(-status));
    if (status < 0)
        status = disk_driver_open_threads(&queue->driver);
    if (status < 0)
        return error_set(error, status,
                         "cannot open a queue to %s (%s); raise `ulimit -n`, or lower "
                         "--fault-threads",
                         queue->file->name, strerror(-status));
    return 0;
}

int disk_queue_open(struct disk_file *file, bool roams, struct disk_queue **opened,
                    struct error *error)
{
    struct disk_queue *queue = calloc(1, sizeof *queue);
    if (!queue)
        return out_of_memory(error);
    queue->file = file;
    queue->urgent.end = &queue->urgent.first;
    queue->ordinary.end = &queue->ordinary.first;
    for (size_t i = 0; i < DISK_DEPTH; i++) {
        queue->pending_ios[i].operation.next = queue->free_ios;
        queue->free_ios = &queue->pending_ios[i].operation;
    }

    queue->encrypting = EVP_CIPHER_CTX_new();
    queue->decrypting = EVP_CIPHER_CTX_new();
    int status;
    if (!queue->encrypting || !queue->decrypting ||
        arena_create((size_t)BUFFER_BLOCKS * DISK_BLOCK_BYTES, &queue->buffer) < 0)
        status = out_of_memory(error);
    else if (!EVP_EncryptInit_ex2(queue->encrypting, EVP_aes_256_xts(), file->key, NULL, NULL) ||
             !EVP_DecryptInit_ex2(queue->decrypting, EVP_aes_256_xts(), file->key, NULL, NULL))
        status = error_set(error, -ENOTSUP,
                           "OpenSSL offers no AES-256-XTS, which the disk file needs; give "
                           "--spill-dir none");
    else
        status = open_driver(queue, roams, error);
    if (status < 0)
        disk_queue_close(queue);
    else
        *opened = queue;
    return status;
}

void disk_queue_close(struct disk_queue *queue)
{
    while (queue->flying > 0) {
        poll(&(struct pollfd){queue->driver->descriptor, POLLIN, 0}, 1, 1);
        for (struct disk_operation *done = queue->driver->reap(queue->driver); done;
             done = done->next)
            queue->flying--;
    }
    if (queue->driver)
        queue->driver->close(queue->driver);
    if (queue->buffer)
        arena_destroy(queue->buffer);
    queue->file->buffer_bytes -= (uint64_t)queue->blocks_touched * DISK_BLOCK_BYTES;
    EVP_CIPHER_CTX_free(queue->decrypting);
    EVP_CIPHER_CTX_free(queue->encrypting);
    free(queue);
}

static void transform_block(EVP_CIPHER_CTX *cipher, uint64_t offset, const uint8_t *from,
                            uint8_t *to)
{
    uint8_t tweak[TWEAK_BYTES] = {0};
    memcpy(tweak, &offset, sizeof offset);
    int written;
    if (!EVP_CipherInit_ex2(cipher, NULL, NULL, tweak, -1, NULL) ||
        !EVP_CipherUpdate(cipher, to, &written, from, DISK_BLOCK_BYTES)) {
        log_line(LOG_ERROR, "OpenSSL could not run AES-256-XTS over a block");
        abort();
    }
}

/* The lowest that will do, so that the rest stay untouched. NULL if there is no such run. */
static uint8_t *take_blocks(struct disk_queue *queue, uint32_t count)
{
    static const uint8_t none_taken[BUFFER_BLOCKS];
    uint8_t *run = memmem(queue->is_taken, BUFFER_BLOCKS, none_taken, count);
    if (!run)
        return NULL;
    memset(run, true, count);
    uint32_t first = (uint32_t)(run - queue->is_taken);
    if (first + count > queue->blocks_touched) {
        queue->file->buffer_bytes +=
            (uint64_t)(first + count - queue->blocks_touched) * DISK_BLOCK_BYTES;
        queue->blocks_touched = first + count;
    }
    return arena_memory(queue->buffer) + (size_t)first * DISK_BLOCK_BYTES;
}

static uint64_t offset_of(const struct transfer *transfer)
{
    return transfer->slab.remote_address + transfer->offset;
}

static bool try_start(struct disk_queue *queue, struct transfer *transfer)
{
    uint64_t offset = page_floor(offset_of(transfer));
    uint32_t length = (uint32_t)(page_ceil(offset_of(transfer) + transfer->length) - offset);
    bool is_write = transfer->kind == TRANSFER_WRITE;
    bool in_place = !is_write && length == transfer->length &&
                    (uintptr_t)transfer->buffer % DISK_BLOCK_BYTES == 0;
    if (!queue->free_ios)
        return false;
    uint8_t *bytes = in_place ? transfer->buffer : take_blocks(queue, length / DISK_BLOCK_BYTES);
    if (!bytes)
        return false;
    for (uint32_t at = 0; is_write && at < length; at += DISK_BLOCK_BYTES)
        transform_block(queue->encrypting, offset + at, transfer->buffer + at, bytes + at);

    struct pending_io *pending_io = (struct pending_io *)queue->free_ios;
    queue->free_ios = pending_io->operation.next;
    *pending_io = (struct pending_io){
        {queue->file->descriptor, is_write, bytes, length, offset, 0, NULL}, transfer};
    queue->flying++;
    queue->driver->start(queue->driver, &pending_io->operation);
    return true;
}

/* False if some must go on waiting. */
static bool start_all(struct disk_queue *queue, struct waiting_list *list)
{
    while (list->first && try_start(queue, list->first))
        list->first = list->first->next;
    if (!list->first)
        list->end = &list->first;
    return !list->first;
}

static void decrypt(struct disk_queue *queue, const struct pending_io *pending_io)
{
    const struct disk_operation *operation = &pending_io->operation;
    uint64_t start = offset_of(pending_io->transfer);
    uint64_t end = start + pending_io->transfer->length;
    for (uint32_t at = 0; at < operation->length; at += DISK_BLOCK_BYTES) {
        uint64_t block = operation->offset + at;
        uint64_t first = max_u64(block, start);
        uint64_t wanted = min_u64(block + DISK_BLOCK_BYTES, end) - first;
        uint8_t *from = operation->bytes + at;
        uint8_t *to = pending_io->transfer->buffer + (first - start);
        transform_block(queue->decrypting, block, from, wanted == DISK_BLOCK_BYTES ? to : from);
        if (wanted < DISK_BLOCK_BYTES)
            memcpy(to, from + (first - block), wanted);
    }
}

static struct transfer *land(struct disk_queue *queue, struct pending_io *pending_io)
{
    struct disk_operation *operation = &pending_io->operation;
    pending_io->transfer->failed = operation->result < 0;
    if (operation->result < 0)
        queue->last_failure = operation->result;
    else if (!operation->is_write)
        decrypt(queue, pending_io);
    if (operation->bytes != pending_io->transfer->buffer)
        memset(queue->is_taken +
                   (operation->bytes - arena_memory(queue->buffer)) / DISK_BLOCK_BYTES,
               false, operation->length / DISK_BLOCK_BYTES);
    operation->next = queue->free_ios;
    queue->free_ios = operation;
    queue->flying--;
    return pending_io->transfer;
}

void disk_queue_submit(struct disk_queue *queue, struct transfer *transfer)
{
    struct waiting_list *list = transfer->is_urgent ? &queue->urgent : &queue->ordinary;
    transfer->next = NULL;
    *list->end = transfer;
    list->end = &transfer->next;
    queue->has_submissions = true;
}

struct transfer *disk_queue_reap(struct disk_queue *queue)
{
    struct transfer *finished = NULL;
    struct transfer **end = &finished;
    /* What has landed makes room for more, and nothing else would start those. */
    for (bool may_start = true; may_start;) {
        bool all_started = start_all(queue, &queue->urgent) && start_all(queue, &queue->ordinary);
        struct disk_operation *done = queue->driver->reap(queue->driver);
        may_start = done && !all_started;
        for (struct disk_operation *next; done; done = next) {
            next = done->next;
            *end = land(queue, (struct pending_io *)done);
            end = &(*end)->next;
        }
    }
    *end = NULL;
    queue->has_submissions = false;
    return finished;
}

int disk_queue_last_failure(const struct disk_queue *queue)
{
    return queue->last_failure;
}

bool disk_queue_is_busy(const struct disk_queue *queue)
{
    return queue->flying > 0 || queue->urgent.first || queue->ordinary.first;
}

int disk_queue_prepare_wait(struct disk_queue *queue)
{
    return !queue->has_submissions && queue->driver->prepare_wait(queue->driver)
               ? queue->driver->descriptor
               : -1;
}
