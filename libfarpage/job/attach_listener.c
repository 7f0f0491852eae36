#include "job/attach_listener.h"

#include "base/clock.h"
#include "base/mutex.h"
#include "base/stop.h"
#include "base/thread.h"
#include "contract/message.h"
#include "job/attach_handshake.h"
#include "job/coredump/cores.h"
#include "job/process_limit.h"
#include "job/seccomp_watch.h"
#include "job/status/recorder.h"
#include "job/status/statistics.h"

#include <search.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

enum {
    STRANGER_PATIENCE_SECONDS = 30,
    MOST_WAITS = 100,
    MOST_NOTES = 256
};

static struct job *job;
static int listener;
static struct mutex lock = MUTEX_OF_RANK(RANK_ATTACH_LISTENER);
static uint32_t members_inside;
static bool closed;
static void *notes_shown;
static uint32_t note_count;

static int compare_notes(const void *a, const void *b)
{
    return strcmp(a, b);
}

/* A build may start the same static program a thousand times. */
static void show_note(const char *text)
{
    mutex_lock(&lock);
    bool is_new = !tfind(text, &notes_shown, compare_notes);
    if (is_new && note_count++ < MOST_NOTES)
        must_have(tsearch(must_have(strdup(text)), &notes_shown, compare_notes));
    mutex_unlock(&lock);
    if (is_new)
        log_line(LOG_WARN, "%s", text);
}

static void answer(int socket, struct message *request)
{
    struct message reply = {.kind = MESSAGE_WELCOME, .secret = job->ticket.pager_secret};
    if (request->kind == MESSAGE_NOTE) {
        request->text[MESSAGE_TEXT_BYTES - 1] = '\0';
        show_note(request->text);
    } else if (request->kind == MESSAGE_REPORT) {
        cores_await(request->exit_status > EXIT_SIGNAL_BASE);
        seccomp_watch_check(request->exit_status == EXIT_SIGNAL_BASE + SIGSYS);
        statistics_write(job->pager, job->first_process);
        recorder_conclude();
        report_summarise(job->pager, reply.text, sizeof reply.text);
        /* An answer tells the launcher that the program's status is its own. */
        stop_wait_if_begun();
    } else if (request->kind == MESSAGE_CORES) {
        cores_await(true);
    } else if (request->kind == MESSAGE_STOP) {
        stop_job("%.*s", MESSAGE_TEXT_BYTES - 1, request->text);
    }
    message_send(socket, &reply, NULL);
    close(socket);
}

static void set_patience(int socket, time_t seconds)
{
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = seconds},
               sizeof(struct timeval));
}

/* A member may be suspended for days before it speaks. Another user's process gets less time. */
static bool admit(int socket, struct message *greeting)
{
    struct ucred peer;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) != 0 ||
        peer.uid != geteuid())
        set_patience(socket, STRANGER_PATIENCE_SECONDS);
    if (message_receive(socket, greeting, NULL) < 0 ||
        !secret_equal(&greeting->secret, &job->ticket.member_secret))
        return false;
    set_patience(socket, 0);
    setsockopt(socket, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int));

    SCOPED_MUTEX(&lock);
    bool admitted = !closed;
    members_inside += admitted;
    return admitted;
}

static void *serve(void *argument)
{
    int socket = (int)(intptr_t)argument;
    struct message greeting;
    if (!admit(socket, &greeting)) {
        close(socket);
        return NULL;
    }
    if (greeting.kind == MESSAGE_ATTACH)
        handshake_process(job, socket);
    else if (greeting.kind == MESSAGE_FORK)
        handshake_child(job, socket, greeting.parent_id);
    else
        answer(socket, &greeting);

    SCOPED_MUTEX(&lock);
    members_inside--;
    return NULL;
}

static void *accept_connections(void *unused)
{
    for (;;) {
        for (int waits = 0; waits < MOST_WAITS && !process_limit_allows_connection(); waits++)
            clock_sleep(MILLISECOND);
        int socket = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        if (socket < 0)
            clock_sleep(MILLISECOND);
        else if (thread_start(NULL, NULL, serve, (void *)(intptr_t)socket) < 0)
            close(socket);
    }
    return unused;
}

int attach_listener_open(struct job *opening, struct error *error)
{
    job = opening;
    struct sockaddr_un address;
    socklen_t length = ticket_address(&job->ticket, &address);
    listener = message_listen(&address, length, SOCK_CLOEXEC);
    int status = listener < 0 ? listener : thread_start(NULL, NULL, accept_connections, NULL);
    if (status < 0)
        error_set(error, status, "the pager cannot listen for its job: %s", strerror(-status));
    return status;
}

bool attach_listener_try_close(void)
{
    SCOPED_MUTEX(&lock);
    bool closing = members_inside == 0 && !pager_has_spaces(job->pager);
    closed = closing;
    return closing;
}
