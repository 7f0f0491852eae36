/* The kernel writes to pages that it has not pinned: for FUSE's direct_io, and for TLS. */

#include "scenario.h"

#include "contract/kernel_abi.h"

#include <fcntl.h>
#include <linux/fuse.h>
#include <linux/tls.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>

#define FILE_BYTES (2 * PIECE)

static int device;

static void reply(const struct fuse_in_header *request, int error, void *body, size_t bytes)
{
    struct fuse_out_header header = {(uint32_t)(sizeof header + bytes), error, request->unique};
    struct iovec parts[] = {{&header, sizeof header}, {body, bytes}};
    /* The last requests are withdrawn as the file system goes. */
    CHECK(writev(device, parts, COUNT_OF(parts)) > 0 || errno == ENOENT || errno == ENODEV);
}

/* The reader's pages are held from its request until this answer, and grow cold meanwhile. */
static void answer_read(const struct fuse_in_header *request, const struct fuse_read_in *wanted)
{
    static uint8_t data[FILE_BYTES];
    fill(data, sizeof data, 2);
    press();
    reply(request, 0, data + wanted->offset, wanted->size);
}

/* A file system in which every name is the same file. */
static void *serve_files(void *unused)
{
    static union {
        struct fuse_in_header header;
        char bytes[FUSE_MIN_READ_BUFFER];
    } request;
    while (read(device, &request, sizeof request) > 0) {
        const struct fuse_in_header *header = &request.header;
        struct fuse_init_out start = {
            .major = FUSE_KERNEL_VERSION, .minor = FUSE_KERNEL_MINOR_VERSION, .max_write = 4096};
        struct fuse_entry_out entry = {
            .nodeid = 2, .attr = {.ino = 2, .size = FILE_BYTES, .mode = S_IFREG | 0400}};
        struct fuse_open_out opened = {.open_flags = FOPEN_DIRECT_IO | FOPEN_NOFLUSH};
        if (header->opcode == FUSE_INIT)
            reply(header, 0, &start, sizeof start);
        else if (header->opcode == FUSE_LOOKUP)
            reply(header, 0, &entry, sizeof entry);
        else if (header->opcode == FUSE_OPEN)
            reply(header, 0, &opened, sizeof opened);
        else if (header->opcode == FUSE_READ)
            answer_read(header, (const struct fuse_read_in *)(header + 1));
        else if (header->opcode != FUSE_FORGET)
            reply(header, -ENOSYS, NULL, 0);
    }
    return unused;
}

SCENARIO(fuse_direct_io)
{
    char directory[] = "mount.XXXXXX";
    char options[64];
    pthread_t server;
    CHECK((device = open("/dev/fuse", O_RDWR)) >= 0 && mkdtemp(directory));
    snprintf(options, sizeof options, "fd=%d,rootmode=40000,user_id=0,group_id=0", device);
    CHECK(mount("test", directory, "fuse", 0, options) == 0);
    CHECK(pthread_create(&server, NULL, serve_files, NULL) == 0);
    snprintf(options, sizeof options, "%s/file", directory);
    int file = open(options, O_RDONLY);
    CHECK(umount2(directory, MNT_DETACH) == 0);

    uint8_t *memory = map_far(FILE_BYTES, 1);
    CHECK(read(file, memory, FILE_BYTES) == FILE_BYTES && holds(memory, FILE_BYTES, 2));
    send_far(memory, FILE_BYTES);
    CHECK(holds(memory, FILE_BYTES, 2) && close(file) == 0);
}

#define STREAM_BYTES (24 * MIB)
static _Atomic bool received;

static void start_tls(int socket, int direction)
{
    struct tls12_crypto_info_aes_gcm_128 keys = {{TLS_1_2_VERSION, TLS_CIPHER_AES_GCM_128},
                                                 .key = {1}};
    CHECK(setsockopt(socket, SOL_TCP, TCP_ULP, "tls", sizeof "tls") == 0);
    CHECK(setsockopt(socket, SOL_TLS, direction, &keys, sizeof keys) == 0);
}

static void *send_stream(void *socket)
{
    static uint8_t data[PIECE];
    for (size_t at = 0; at < STREAM_BYTES; at += PIECE) {
        fill(data, PIECE, seed_at(2, at));
        CHECK(send(*(int *)socket, data, PIECE, 0) == PIECE);
    }
    return NULL;
}

static void *press_until_received(void *unused)
{
    while (!received)
        press();
    return unused;
}

/* Returns the receiving end. */
static int connect_by_tls(int *sending_end)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    int sender = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(bind(listener, (struct sockaddr *)&address, length) == 0 && listen(listener, 1) == 0);
    CHECK(getsockname(listener, (struct sockaddr *)&address, &length) == 0);
    CHECK(connect(sender, (struct sockaddr *)&address, length) == 0);
    int receiver = accept(listener, NULL, NULL);
    start_tls(sender, TLS_TX);
    start_tls(receiver, TLS_RX);
    *sending_end = sender;
    return receiver;
}

/* The kernel decrypts straight into the buffer, and marks none of its pages dirty. */
SCENARIO(kernel_tls)
{
    int sender;
    int receiver = connect_by_tls(&sender);
    uint8_t *memory = map_filled(STREAM_BYTES, 1);
    pthread_t threads[2];
    CHECK(pthread_create(&threads[0], NULL, send_stream, &sender) == 0);
    CHECK(pthread_create(&threads[1], NULL, press_until_received, NULL) == 0);
    /* An idle thread loses its CPU in mid-record, which gives eviction the time to come. */
    CHECK(sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0}) == 0);
    for (size_t at = 0; at < STREAM_BYTES;) {
        ssize_t count = recv(receiver, memory + at, STREAM_BYTES - at, MSG_WAITALL);
        CHECK(count > 0);
        at += (size_t)count;
    }
    received = true;
    CHECK(pthread_join(threads[0], NULL) == 0 && pthread_join(threads[1], NULL) == 0);
    CHECK(holds(memory, STREAM_BYTES, 2));
}

#define RECORD_BYTES (2 * PAGE_BYTES)
static uint8_t *record;

static void *receive_record(void *socket)
{
    CHECK(recv(*(int *)socket, record, RECORD_BYTES, MSG_WAITALL) == RECORD_BYTES);
    return NULL;
}

/* The kernel holds the buffer's first page while it waits for the second, which this test serves.
 */
static void check_tls_read_across(bool forks)
{
    static uint8_t sent[RECORD_BYTES];
    int sender;
    int receiver = connect_by_tls(&sender);
    record = map_far(RECORD_BYTES, 1);
    uint8_t *second = record + PAGE_BYTES;
    CHECK(mmap(second, PAGE_BYTES, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0) ==
          second);
    int uffd = ioctl(open("/dev/userfaultfd", O_RDWR), USERFAULTFD_IOC_NEW, 0);
    struct uffdio_register own = {{(uintptr_t)second, PAGE_BYTES}, UFFDIO_REGISTER_MODE_MISSING, 0};
    CHECK(ioctl(uffd, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) == 0);
    CHECK(ioctl(uffd, UFFDIO_REGISTER, &own) == 0);

    pthread_t thread;
    struct uffd_msg fault;
    fill(sent, sizeof sent, 2);
    CHECK(send(sender, sent, sizeof sent, 0) == sizeof sent);
    CHECK(pthread_create(&thread, NULL, receive_record, &receiver) == 0);
    CHECK(read(uffd, &fault, sizeof fault) == sizeof fault);
    if (forks)
        check_in_child(sent, sizeof sent, 2);
    press();
    CHECK(ioctl(uffd, UFFDIO_UNREGISTER, &own.range) == 0 && pthread_join(thread, NULL) == 0);
    CHECK(holds(record, RECORD_BYTES, 2));
    send_far(record, PAGE_BYTES);
    CHECK(holds(record, RECORD_BYTES, 2));
}

SCENARIO(kernel_tls_waits_in_mid_record)
{
    check_tls_read_across(false);
}

SCENARIO(kernel_tls_waits_across_a_fork)
{
    check_tls_read_across(true);
}
