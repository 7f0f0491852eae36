#include "exit_sample.h"

#include "attach/attachment.h"
#include "attach/join/membership.h"
#include "base/units.h"
#include "contract/raw.h"

#include <link.h>
#include <poll.h>
#include <sys/resource.h>

#define LARGE_BYTES (8 * MIB)

enum {
    PATIENCE_MS = 2000
};

static _Atomic uint64_t unpaged_bytes;

static int add_object(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size;
    (void)unused;
    for (size_t i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == PT_LOAD && (object->dlpi_phdr[i].p_flags & PF_W))
            unpaged_bytes += object->dlpi_phdr[i].p_memsz;
    return 0;
}

/* Not at the exit, where a forked child might find the loader's lock held for good. */
void exit_sample_find_static_data(void)
{
    dl_iterate_phdr(add_object, NULL);
}

void exit_sample_note_mapping(uint64_t bytes)
{
    unpaged_bytes += bytes;
}

void exit_sample_request(void)
{
    struct rusage usage = {0};
    if (unpaged_bytes >= LARGE_BYTES || attachment_mailbox())
        raw_syscall(SYS_getrusage, RUSAGE_SELF, &usage);
    const struct ticket *ticket =
        (uint64_t)usage.ru_maxrss * KIB >= LARGE_BYTES ? membership_join() : NULL;
    if (!ticket)
        return;
    struct sockaddr_un address;
    socklen_t length = footprint_address(ticket, &address);
    long pager = raw_syscall(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK);
    struct pollfd hang_up = {.fd = (int)pager, .events = POLLIN};
    if (raw_syscall(SYS_connect, pager, &address, length) == 0)
        raw_syscall(SYS_poll, &hang_up, 1, PATIENCE_MS);
    raw_syscall(SYS_close, pager);
}
