/* What the fuzzers have found, where a test without them can show it. The seeds hold the rest. */
#include "contract/message.h"
#include "pager/kernel/mappings.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    TOO_MANY = MESSAGE_DESCRIPTORS + 2
};

/* Sends copies of a pipe's writing end, and sees that the receiver is left with none of them. */
static void expect_nothing_kept(size_t bytes, int expected_status)
{
    int ends[2];
    int pipe_ends[2];
    cr_assert_eq(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
    cr_assert_eq(pipe2(pipe_ends, O_NONBLOCK), 0);
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(TOO_MANY * sizeof(int))];
    } control = {.header = {CMSG_LEN(TOO_MANY * sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
    for (size_t i = 0; i < TOO_MANY; i++)
        memcpy(CMSG_DATA(&control.header) + i * sizeof(int), &pipe_ends[1], sizeof(int));
    struct message message = {.kind = MESSAGE_WELCOME};
    struct msghdr header = {.msg_iov = &(struct iovec){&message, bytes},
                            .msg_iovlen = 1,
                            .msg_control = &control,
                            .msg_controllen = sizeof control};
    cr_assert_eq(sendmsg(ends[1], &header, 0), (ssize_t)bytes);
    close(pipe_ends[1]);

    struct passed_fds passed_fds;
    cr_assert_eq(message_receive(ends[0], &message, &passed_fds), expected_status);
    if (expected_status == 0)
        passed_fds_close(&passed_fds);
    char byte;
    cr_assert_eq(read(pipe_ends[0], &byte, 1), 0, "a writing end is still open");
}

Test(message, closes_descriptors_that_no_message_has)
{
    expect_nothing_kept(sizeof(struct message), 0);
}

Test(message, closes_the_descriptors_of_an_empty_packet)
{
    expect_nothing_kept(0, -EPIPE);
}

/* It is AddressSanitizer that would notice. */
Test(mappings, a_heading_without_a_device_is_not_read_from_before_its_start)
{
    static const char text[] = "-:\nVmFlags: rd\n";
    int smaps = memfd_create("smaps", 0);
    cr_assert_eq(write(smaps, text, strlen(text)), (ssize_t)strlen(text));
    struct mappings mappings;
    cr_assert_eq(mappings_read(smaps, &mappings), 0);
    cr_assert(mappings.count == 1 && mappings.items[0].traits == 0);
    free(mappings.items);
}
