#include "contract/message.h"

#include "contract/raw.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>

union control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(MESSAGE_DESCRIPTORS * sizeof(int)) + CMSG_SPACE(sizeof(struct ucred))];
};

static int transfer(long call, int socket, struct msghdr *header, int flags)
{
    long result;
    do
        result = raw_syscall(call, socket, header, flags);
    while (result == -EINTR);
    return result > 0 ? 0 : result == 0 || result == -ECONNRESET ? -EPIPE : (int)result;
}

int message_send(int socket, const struct message *message, const struct passed_fds *passed_fds)
{
    struct iovec body = {(void *)message, sizeof *message};
    struct msghdr header = {.msg_iov = &body, .msg_iovlen = 1};
    union control control = {0};

    size_t count = 0;
    while (passed_fds && count < MESSAGE_DESCRIPTORS && passed_fds->descriptors[count] >= 0)
        count++;
    if (count > 0) {
        header.msg_control = &control;
        header.msg_controllen = CMSG_SPACE(count * sizeof(int));
        control.header.cmsg_len = CMSG_LEN(count * sizeof(int));
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), passed_fds->descriptors, count * sizeof(int));
    }
    return transfer(SYS_sendmsg, socket, &header, MSG_NOSIGNAL);
}

int message_signal(int socket, enum message_kind kind)
{
    uint32_t word = kind;
    struct iovec body = {&word, sizeof word};
    struct msghdr header = {.msg_iov = &body, .msg_iovlen = 1};
    return transfer(SYS_sendmsg, socket, &header, MSG_NOSIGNAL | MSG_DONTWAIT);
}

void message_signal_once(int socket, enum message_kind kind, _Atomic uint32_t *is_pending)
{
    if (!atomic_exchange(is_pending, true) && message_signal(socket, kind) < 0)
        *is_pending = false;
}

/* The room for credentials may have been filled with more descriptors than a message has. */
static void take_descriptors(const struct cmsghdr *part, struct passed_fds *passed_fds)
{
    for (size_t i = 0; CMSG_LEN((i + 1) * sizeof(int)) <= part->cmsg_len; i++) {
        int descriptor;
        memcpy(&descriptor, CMSG_DATA(part) + i * sizeof(int), sizeof(int));
        if (i < MESSAGE_DESCRIPTORS)
            passed_fds->descriptors[i] = descriptor;
        else
            raw_syscall(SYS_close, descriptor);
    }
}

static void unpack(struct msghdr *header, struct passed_fds *passed_fds)
{
    for (struct cmsghdr *part = CMSG_FIRSTHDR(header); part; part = CMSG_NXTHDR(header, part)) {
        if (part->cmsg_type == SCM_RIGHTS)
            take_descriptors(part, passed_fds);
        else if (part->cmsg_type == SCM_CREDENTIALS)
            memcpy(&passed_fds->sender, CMSG_DATA(part) + offsetof(struct ucred, pid),
                   sizeof passed_fds->sender);
    }
}

int message_receive(int socket, struct message *message, struct passed_fds *passed_fds)
{
    struct iovec body = {message, sizeof *message};
    struct msghdr header = {.msg_iov = &body, .msg_iovlen = 1};
    union control control = {0};
    if (passed_fds) {
        *passed_fds = (struct passed_fds){.descriptors = {-1, -1, -1}};
        header.msg_control = &control;
        header.msg_controllen = sizeof control;
    }
    memset(message, 0, sizeof *message);

    int result = transfer(SYS_recvmsg, socket, &header, MSG_CMSG_CLOEXEC);
    if (passed_fds)
        unpack(&header, passed_fds);
    /* An empty packet passes for the end, and may yet bring descriptors. */
    if (passed_fds && result < 0)
        passed_fds_close(passed_fds);
    return result;
}

void passed_fds_close(struct passed_fds *passed_fds)
{
    for (size_t i = 0; i < MESSAGE_DESCRIPTORS; i++) {
        if (passed_fds->descriptors[i] >= 0)
            raw_syscall(SYS_close, passed_fds->descriptors[i]);
        passed_fds->descriptors[i] = -1;
    }
}

int message_connect(const struct ticket *ticket)
{
    long socket = raw_syscall(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC);
    if (socket < 0)
        return (int)socket;

    struct sockaddr_un address;
    socklen_t length = ticket_address(ticket, &address);
    long result;
    do
        result = raw_syscall(SYS_connect, socket, &address, length);
    while (result == -EINTR);
    if (result < 0)
        raw_syscall(SYS_close, socket);
    return (int)(result < 0 ? result : socket);
}

int message_greet(int socket, const struct ticket *ticket, struct message *message,
                  struct passed_fds *received)
{
    message->secret = ticket->member_secret;
    int status = message_send(socket, message, NULL);
    if (status == 0)
        status = message_receive(socket, message, received);
    if (status < 0)
        return status;
    return secret_equal(&message->secret, &ticket->pager_secret) ? message->status : -EACCES;
}

int message_listen(const struct sockaddr_un *address, socklen_t length, int flags)
{
    long listener = raw_syscall(SYS_socket, AF_UNIX, SOCK_SEQPACKET | flags);
    long status = listener < 0 ? listener : raw_syscall(SYS_bind, listener, address, length);
    if (status == 0 && (status = raw_syscall(SYS_listen, listener, SOMAXCONN)) == 0)
        return (int)listener;
    raw_syscall(SYS_close, listener);
    return (int)status;
}
