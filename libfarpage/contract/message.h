#pragma once

#include "contract/range_set.h"
#include "contract/ticket.h"

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/*
 * What is said on a connection to the pager, a SOCK_SEQPACKET socket. ">" is towards the pager.
 *
 *   An agent:  > ATTACH   < WELCOME (the device, the mailbox)   > INTRODUCE
 *              < WELCOME (the page map)
 *              and from then on  < ORDER  > DONE,  < INBOX,  < MIRROR  and  < THROTTLE
 *   A fork:    > FORK   < WELCOME   < RANGES...   > THAW from the parent,
 *              while the child's agent goes on with ATTACH on the same connection
 *   Others:    > NOTE   < WELCOME;      > REPORT   < WELCOME (a summary as its text);
 *              > CORES   < WELCOME, once no core file is incomplete;
 *              > STOP (with the cause as its text), which gets no answer
 */
enum message_kind {
    MESSAGE_ATTACH = 1,
    MESSAGE_FORK,
    MESSAGE_NOTE,
    MESSAGE_REPORT,
    MESSAGE_WELCOME,
    MESSAGE_INTRODUCE,
    MESSAGE_RANGES,
    MESSAGE_THAW,
    MESSAGE_ORDER,
    MESSAGE_DONE,
    MESSAGE_MIRROR,
    MESSAGE_THROTTLE,
    MESSAGE_STOP,
    MESSAGE_CORES,
    MESSAGE_INBOX,
};

enum {
    MESSAGE_TEXT_BYTES = 1024,
    MESSAGE_RANGE_COUNT = 64,
    MESSAGE_DESCRIPTORS = 3
};

/* The descriptors that come with WELCOME and with INTRODUCE. */
enum {
    WELCOME_DEVICE,
    WELCOME_MAILBOX
};
enum {
    INTRODUCE_UFFD,
    INTRODUCE_SMAPS,
    INTRODUCE_PAGEMAP
};

struct message {
    uint32_t kind;
    int32_t status;       /* WELCOME: 0 or -errno. */
    struct secret secret; /* On the first message each way. */
    union {
        uint64_t parent_id;   /* FORK */
        uint64_t range_count; /* WELCOME to a fork: in all. RANGES: in this message. */
        int32_t exit_status;  /* REPORT: the program's, as a shell gives it, if that is known. */
        int64_t segment;      /* WELCOME to an agent: the mailbox, if no descriptor carries it. */
        struct {
            uint64_t agent_area; /* Where the process has its struct agent_area. */
            int32_t agent_tid;
        } introduction;
    };
    union {
        char text[MESSAGE_TEXT_BYTES];
        struct range ranges[MESSAGE_RANGE_COUNT];
    };
};

/* What travels beside a message. Descriptors that are absent are -1, and come last. */
struct passed_fds {
    int descriptors[MESSAGE_DESCRIPTORS];
    pid_t sender; /* Received only, and only by the pager. */
};

/* These use no libc state. `passed_fds` may be NULL. -EPIPE: the other side has gone. */
int message_send(int socket, const struct message *message, const struct passed_fds *passed_fds);
int message_receive(int socket, struct message *message, struct passed_fds *passed_fds);
void passed_fds_close(struct passed_fds *passed_fds);

/* Sends a message that is no more than its kind, without blocking. */
int message_signal(int socket, enum message_kind kind);

/* The same, unless a flag in the mailbox shows that the agent has yet to heed the last one. */
void message_signal_once(int socket, enum message_kind kind, _Atomic uint32_t *is_pending);

/* Each returns a socket. `flags` are those of socket(). */
int message_listen(const struct sockaddr_un *address, socklen_t length, int flags);
int message_connect(const struct ticket *ticket);

/* Sends a first message, and replaces it with a welcome that has proved to be the pager's. */
int message_greet(int socket, const struct ticket *ticket, struct message *message,
                  struct passed_fds *received);
