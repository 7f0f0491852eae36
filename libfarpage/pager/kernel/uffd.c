#include "pager/kernel/uffd.h"

#include "base/stop.h"
#include "contract/kernel_abi.h"
#include "contract/markers.h"

#include <errno.h>
#include <string.h>

/* Returns the bytes installed, or -errno if there were none. */
static int64_t try_install(int uffd, uint64_t address, const uint8_t *bytes, uint64_t length,
                           bool wakes)
{
    if (!bytes) {
        struct uffdio_zeropage zero = {.range = {address, length},
                                       .mode = wakes ? 0 : UFFDIO_ZEROPAGE_MODE_DONTWAKE};
        int status = ioctl(uffd, UFFDIO_ZEROPAGE, &zero);
        /* Unlike a copy, it does not replace the marker that a page of zeros has left. */
        if (status != 0 && errno == EEXIST &&
            markers_clear(uffd, (struct range){address, address + length}) == 0)
            status = ioctl(uffd, UFFDIO_ZEROPAGE, &zero);
        return status == 0 || zero.zeropage > 0 ? zero.zeropage : -errno;
    }
    struct uffdio_copy copy = {.dst = address,
                               .src = (uint64_t)bytes,
                               .len = length,
                               .mode = wakes ? 0 : UFFDIO_COPY_MODE_DONTWAKE};
    return ioctl(uffd, UFFDIO_COPY, &copy) == 0 || copy.copy > 0 ? copy.copy : -errno;
}

static enum install_outcome outcome_of_failure(int code)
{
    switch (code) {
    case EAGAIN:
    case ENOMEM:
        return INSTALL_LATER;
    case EEXIST:
        return INSTALL_PRESENT;
    case ENOENT:
        return INSTALL_UNMAPPED;
    case ESRCH:
        return INSTALL_GONE;
    default:
        stop_job("the kernel refused to install a page: %s", strerror(code));
    }
}

enum install_outcome uffd_install(int uffd, uint64_t address, const uint8_t *bytes, uint32_t count,
                                  bool wakes, uint32_t *installed)
{
    for (*installed = 0; *installed < count;) {
        uint64_t done = *installed * PAGE_BYTES;
        int64_t result = try_install(uffd, address + done, bytes ? bytes + done : NULL,
                                     count * PAGE_BYTES - done, wakes);
        if (result <= 0)
            return outcome_of_failure((int)-result);
        *installed += (uint32_t)((uint64_t)result / PAGE_BYTES);
    }
    return INSTALL_DONE;
}

enum install_outcome uffd_fill_if_empty(int uffd, uint64_t address)
{
    struct uffdio_zeropage zero = {.range = {address, PAGE_BYTES}};
    return ioctl(uffd, UFFDIO_ZEROPAGE, &zero) == 0 ? INSTALL_DONE : outcome_of_failure(errno);
}

/* NOLINTNEXTLINE(misc-no-recursion): it halves a range of less than 35 bits. */
bool uffd_find_unregistered(int uffd, struct range range, struct range_set *found)
{
    /* Anonymous memory refuses this with EINVAL, once it has been found inside one mapping. */
    struct uffdio_continue request = {.range = {range.start, range_bytes(range)}};
    int code = ioctl(uffd, UFFDIO_CONTINUE, &request) == 0 ? 0 : errno;
    if (code != ENOENT)
        return code != EAGAIN;
    if (range_bytes(range) == PAGE_BYTES) {
        range_set_add(found, range);
        return true;
    }
    uint64_t middle = page_floor(range.start + range_bytes(range) / 2);
    return uffd_find_unregistered(uffd, (struct range){range.start, middle}, found) &&
           uffd_find_unregistered(uffd, (struct range){middle, range.end}, found);
}

void uffd_wake(int uffd, struct range range)
{
    struct uffdio_range waiters = {range.start, range_bytes(range)};
    ioctl(uffd, UFFDIO_WAKE, &waiters);
}

bool uffd_poison(int uffd, uint64_t address)
{
    struct uffdio_poison poison = {.range = {address, PAGE_BYTES}};
    if (markers_clear(uffd, range_of_pages(address, 1)) == -EAGAIN ||
        (ioctl(uffd, UFFDIO_POISON, &poison) != 0 && errno == EAGAIN))
        return false;
    uffd_wake(uffd, range_of_pages(address, 1));
    return true;
}

void uffd_unregister(int uffd, struct range range)
{
    ioctl(uffd, UFFDIO_UNREGISTER, &(struct uffdio_range){range.start, range_bytes(range)});
}

bool uffd_register(int uffd, struct range range, bool armed)
{
    struct uffdio_register request = {
        .range = {range.start, range_bytes(range)},
        .mode = UFFDIO_REGISTER_MODE_WP | (armed ? UFFDIO_REGISTER_MODE_MISSING : 0),
    };
    return ioctl(uffd, UFFDIO_REGISTER, &request) == 0;
}

bool uffd_is_settled(int uffd)
{
    /* The kernel looks for pending events before it finds fault with the empty range. */
    return try_install(uffd, 0, NULL, 0, false) != -EAGAIN;
}
