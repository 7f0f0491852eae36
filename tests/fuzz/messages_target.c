/* What a job's processes and their pager tell each other, and the attach listener that any user can
 * try. */
#include "input.h"

/* For serve(), which a connection reaches only through two threads. */
#include "job/attach_listener.c" /* NOLINT(bugprone-suspicious-include) */

#include <stdlib.h>
#include <sys/eventfd.h>

static struct job the_job = {.ticket = {.member_secret = {{1, 2}}, .pager_secret = {{3, 4}}}};
static bool was_let_in;

/* These stand in for the pager behind the attach listener. */
void handshake_process(struct job *entered, int socket)
{
    assert(entered == &the_job);
    was_let_in = true;
    close(socket);
}

void handshake_child(struct job *entered, int socket, uint64_t parent_id)
{
    (void)parent_id;
    handshake_process(entered, socket);
}

void statistics_write(const struct pager *pager, pid_t first_process)
{
    (void)pager, (void)first_process;
    was_let_in = true;
}

void report_summarise(const struct pager *pager, char *text, size_t size)
{
    (void)pager;
    snprintf(text, size, "a summary");
}

void recorder_conclude(void)
{
    was_let_in = true;
}

void seccomp_watch_check(bool saw_sigsys)
{
    (void)saw_sigsys;
}

void cores_await(bool crashed)
{
    (void)crashed;
}

bool process_limit_allows_connection(void)
{
    return true;
}

bool pager_has_spaces(struct pager *pager)
{
    return pager != NULL;
}

static void try_ticket(struct input input)
{
    char *text = input_text(input);
    char entry[TICKET_ENTRY_BYTES];
    struct ticket ticket;
    struct sockaddr_un address;
    if (ticket_parse(text, &ticket)) {
        ticket_format(&ticket, entry);
        assert(strcmp(strchr(entry, '=') + 1, text) == 0);
        assert(ticket_address(&ticket, &address) <= sizeof address);
    }

    char *environment[TICKET_SETTINGS + 1] = {NULL};
    char *rest = text;
    for (size_t i = 0; rest && i < TICKET_SETTINGS; i++)
        environment[i] = strsep(&rest, "\n");
    ticket_note_settings(&ticket, environment);
    assert(!ticket_find_other_setting(&ticket, environment));
    free(text);
}

/* ends[0] gets one packet, with more descriptors than any message has if `count` says so. */
static void deliver(int ends[2], struct input packet, size_t count)
{
    int made = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends);
    assert(made == 0);
    int enclosed = eventfd(0, EFD_CLOEXEC);
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(UINT8_MAX * sizeof(int))];
    } control = {.header = {CMSG_LEN(count * sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
    for (size_t i = 0; i < count; i++)
        memcpy(CMSG_DATA(&control.header) + i * sizeof(int), &enclosed, sizeof(int));
    struct msghdr header = {
        .msg_iov = &(struct iovec){(void *)packet.bytes, packet.size},
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = CMSG_SPACE(count * sizeof(int)),
    };
    ssize_t sent = sendmsg(ends[1], &header, 0);
    assert(sent == (ssize_t)packet.size);
    close(enclosed);
}

static struct message as_message(struct input packet)
{
    struct message message;
    input_take(&packet, &message, sizeof message);
    return message;
}

static void try_attach_listener(struct input packet, size_t descriptors)
{
    struct message greeting = as_message(packet);
    bool is_member = secret_equal(&greeting.secret, &the_job.ticket.member_secret);
    if (is_member && greeting.kind == MESSAGE_STOP)
        return; /* It would end this process, as it should. */
    int ends[2];
    deliver(ends, packet, descriptors);
    job = &the_job;
    was_let_in = false;
    serve((void *)(intptr_t)ends[0]);

    struct message reply;
    bool was_answered = message_receive(ends[1], &reply, NULL) == 0;
    assert(is_member == (was_let_in || was_answered) && members_inside == 0);
    close(ends[1]);
}

static void try_welcome(struct input packet, size_t descriptors)
{
    int ends[2];
    deliver(ends, packet, descriptors);
    struct message message = {.kind = MESSAGE_ATTACH};
    struct message sent = as_message(packet);
    struct passed_fds passed_fds;
    int status = message_greet(ends[0], &the_job.ticket, &message, &passed_fds);
    if (memcmp(&sent.secret, &the_job.ticket.pager_secret, sizeof sent.secret) == 0)
        assert(status == sent.status && memcmp(message.text, sent.text, sizeof sent.text) == 0);
    else
        assert(status < 0);
    passed_fds_close(&passed_fds);
    close(ends[0]);
    close(ends[1]);
}

void fuzz(struct input input)
{
    size_t descriptors = input_byte(&input) % 16;
    try_ticket(input);
    try_attach_listener(input, descriptors);
    try_welcome(input, descriptors);
}
