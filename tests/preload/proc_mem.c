/* A program reads and writes its own memory through /proc/self/mem, as JITs do. */

#include "scenario.h"

#include <fcntl.h>
#include <sys/uio.h>

static uint8_t buffer[PIECE];

static int open_memory(void)
{
    int file = open("/proc/self/mem", O_RDWR);
    CHECK(file >= 0);
    return file;
}

SCENARIO(code_is_written_to_untouched_pages)
{
    static const uint8_t return_42[] = {0xb8, 42, 0, 0, 0, 0xc3};
    map_far(PIECE, 1);
    uint8_t *code = mmap(NULL, PIECE, READ_WRITE, PRIVATE_ANONYMOUS, -1, 0);
    CHECK(mprotect(code, PIECE, PROT_READ | PROT_EXEC) == 0);
    uint8_t *entry = code + PAGE_BYTES - 2;
    CHECK(pwrite(open_memory(), return_42, sizeof return_42, (off_t)entry) == sizeof return_42);
    press();
    CHECK(((int (*)(void))entry)() == 42);
}

SCENARIO(far_pages_of_any_protection)
{
    static const int protections[] = {READ_WRITE, PROT_READ, PROT_NONE};
    int file = open_memory();
    for (size_t i = 0; i < COUNT_OF(protections); i++) {
        uint8_t *memory = map_far(2 * PIECE, 1);
        /* So that the kernel gets some way before it stops. */
        CHECK(holds(memory, PAGE_BYTES, 1) && mprotect(memory, 2 * PIECE, protections[i]) == 0);
        errno = EDOM;
        CHECK(pread(file, buffer, PIECE, (off_t)memory) == PIECE && holds(buffer, PIECE, 1));
        CHECK(pwrite(file, buffer, PIECE - 1, (off_t)(memory + PIECE)) == PIECE - 1);
        CHECK(errno == EDOM && mprotect(memory, 2 * PIECE, READ_WRITE) == 0);
        send_far(memory, 2 * PIECE);
        CHECK(memcmp(memory + PIECE, buffer, PIECE - 1) == 0);
    }
}

SCENARIO(position_and_vectors)
{
    int file = open_memory();
    uint8_t *memory = map_far(3 * PIECE, 1);
    struct iovec parts[] = {{buffer, 100}, {buffer + 100, 0}, {buffer + 100, PIECE - 100}};
    CHECK(lseek(file, (off_t)memory, SEEK_SET) == (off_t)memory);
    CHECK(readv(file, parts, COUNT_OF(parts)) == PIECE && holds(buffer, PIECE, 1));
    CHECK(write(file, buffer, PIECE) == PIECE);
    CHECK(syscall(SYS_writev, file, parts, COUNT_OF(parts)) == PIECE);
    CHECK(lseek(file, 0, SEEK_CUR) == (off_t)(memory + 3 * PIECE));
    CHECK(holds(memory + PIECE, PIECE, 1) && holds(memory + 2 * PIECE, PIECE, 1));
}

SCENARIO(hole_still_fails)
{
    int file = open_memory();
    uint8_t *memory = map_far(PIECE, 1);
    CHECK(munmap(memory + PIECE / 2, PIECE / 2) == 0);
    CHECK(pread(file, buffer, PIECE, (off_t)memory) == PIECE / 2 && holds(buffer, PIECE / 2, 1));
    CHECK(pread(file, buffer, 1, (off_t)(memory + PIECE / 2)) == -1 && errno == EIO);
}
