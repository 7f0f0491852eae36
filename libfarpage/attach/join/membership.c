#include "attach/join/membership.h"

#include "attach/join/inspect.h"
#include "attach/join/launch.h"
#include "attach/join/text.h"
#include "contract/job_stop.h"
#include "contract/raw.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define OTHERS_GO_FIRST SECOND

static struct ticket ticket;
static bool joined;
static bool lacks_room;
static pid_t starter;
static struct stat first_stderr;

static bool is_first_stderr(long descriptor)
{
    struct stat status = {0};
    return descriptor >= 0 && raw_syscall(SYS_fstat, descriptor, &status) == 0 &&
           status.st_dev == first_stderr.st_dev && status.st_ino == first_stderr.st_ino;
}

/* A descriptor of the caller's own for what the program has as its stderr, or a negative one. */
static long borrow_stderr(void)
{
    /* A copy, since another thread may reuse the number. */
    if (is_first_stderr(STDERR_FILENO))
        return raw_syscall(SYS_fcntl, STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    long process = raw_syscall(SYS_pidfd_open, raw_syscall(SYS_getpid));
    long borrowed = raw_syscall(SYS_pidfd_getfd, process, STDERR_FILENO);
    raw_syscall(SYS_close, process);
    /* Containers forbid that call, and a socket cannot be opened by name. */
    return borrowed >= 0 ? borrowed
                         : raw_syscall(SYS_open, "/proc/self/fd/2",
                                       O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

void membership_say(const char *text)
{
    char line[MESSAGE_TEXT_BYTES];
    size_t length = text_join(line, sizeof line - 1, "farpage: ", text);
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)line[i] < ' ' || line[i] == '\x7f')
            line[i] = '?';
    line[length++] = '\n';

    long borrowed = borrow_stderr();
    long out = borrowed == -EMFILE ? STDERR_FILENO : borrowed;
    if (is_first_stderr(out))
        raw_syscall(SYS_write, out, line, length);
    raw_syscall(SYS_close, borrowed);
}

__attribute__((noreturn)) static void leave_with(const char *text)
{
    if (text[0])
        membership_say(text);
    for (;;)
        raw_syscall(SYS_exit_group, EXIT_FARPAGE);
}

void membership_stop_without_pager(const char *text)
{
    job_stop_own_threads();
    static atomic_flag is_stopping = ATOMIC_FLAG_INIT;
    while (atomic_flag_test_and_set(&is_stopping))
        raw_syscall(SYS_pause);
    /* The launcher sees every member, which one in a chroot, say, does not. */
    if (ticket.starter_kind == STARTER_LAUNCHER)
        raw_sleep(OTHERS_GO_FIRST);
    job_stop_await_turn(&ticket);
    if (text[0])
        membership_say(text);
    job_stop_members(&ticket);
    leave_with("");
}

void membership_stop(const char *text)
{
    if (!joined)
        leave_with(text);
    job_stop_own_threads();
    struct message request = {.kind = MESSAGE_STOP};
    text_join(request.text, sizeof request.text, text);
    int socket = message_connect(&ticket);
    if (socket < 0 || message_greet(socket, &ticket, &request, NULL) != -EPIPE) {
        membership_say(text);
        job_stop_pager(&ticket);
        /* In another network namespace, this thread would not know whose turn it is. */
        raw_sleep(OTHERS_GO_FIRST);
    }
    membership_stop_without_pager("");
}

int membership_tell(struct message *message)
{
    int socket = message_connect(&ticket);
    if (socket < 0)
        return socket;
    int status = message_greet(socket, &ticket, message, NULL);
    raw_syscall(SYS_close, socket);
    return status;
}

void membership_warn(const char *text)
{
    struct message note = {.kind = MESSAGE_NOTE};
    text_join(note.text, sizeof note.text, text);
    if (!ticket.quiet && membership_tell(&note) < 0)
        membership_say(text);
}

/* setenv() allocates, and a shell brings its own. */
static void publish_ticket(void)
{
    static char entry[TICKET_ENTRY_BYTES];
    ticket_format(&ticket, entry);
    size_t count = text_count(environ);
    long memory = raw_syscall(SYS_mmap, NULL, (count + 2) * sizeof(char *), PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory < 0)
        membership_stop("out of memory");

    char **next = (char **)memory;
    for (size_t i = 0; i < count; i++)
        if (strncmp(environ[i], entry, sizeof TICKET_VARIABLE) != 0)
            *next++ = environ[i];
    *next = entry;
    environ = (char **)memory;
}

/* Only the library has `variables`. */
static int launch(char *const *variables, struct error *error)
{
    static char path[PATH_MAX];
    Dl_info self;
    if (!dladdr(&ticket, &self) ||
        launch_locate(self.dli_fname, PAGER_FROM_LIBDIR, "farpage-pager", path) != 0) {
        return text_fail(error, -ENOENT, "cannot find farpage-pager from the place of ",
                         variables ? "libfarpage.so" : "the preloaded library",
                         ": install farpage whole, and mount /proc");
    }
    int status = launch_pager(path, variables, true, &ticket, error);
    if (status >= 0)
        starter = (pid_t)raw_syscall(SYS_getpid);
    return status;
}

static void go_without_job(const char *cause)
{
    char text[MESSAGE_TEXT_BYTES];
    inspect_word_warning(program_invocation_name, cause, text, sizeof text);
    if (!launch_is_quiet())
        membership_say(text);
    lacks_room = true;
}

static void start_job(void)
{
    struct error error;
    int status = launch(NULL, &error);
    if (status == LAUNCH_NO_ROOM)
        go_without_job(error.text);
    else if (status < 0)
        membership_stop(error.text);
    else
        publish_ticket();
}

/* Another user or namespace cannot see the member file, but may reach the pager. */
static bool inherit_job(void)
{
    const char *value = text_find_variable(environ, TICKET_VARIABLE);
    if (!value || !ticket_parse(value, &ticket))
        return false;
    if (launch_join_member_file(&ticket) == 0)
        return true;
    int socket = message_connect(&ticket);
    raw_syscall(SYS_close, socket);
    if (socket >= 0)
        return true;
    /* Without the device no new job could start. It is told if it ever needs the pager. */
    return raw_syscall(SYS_access, "/dev/userfaultfd", R_OK | W_OK) != 0;
}

static void warn_of_other_settings(void)
{
    const char *setting = ticket_find_other_setting(&ticket, environ);
    if (!setting || strcmp(program_invocation_short_name, "farpage") == 0)
        return;
    char text[MESSAGE_TEXT_BYTES];
    text_join(text, sizeof text, "'", setting,
              "' has no effect inside a job that is running already: set it before the job's first "
              "process, or start a job of its own with `farpage run`");
    membership_warn(text);
}

const struct ticket *membership_join(void)
{
    if (!joined && !lacks_room && environ) {
        bool is_inherited = inherit_job();
        raw_syscall(SYS_fstat, STDERR_FILENO, &first_stderr);
        if (is_inherited)
            warn_of_other_settings();
        else
            start_job();
        joined = !lacks_room;
    }
    return joined ? &ticket : NULL;
}

int membership_try_join(char *const *variables, struct error *error)
{
    if (joined)
        return 0;
    raw_syscall(SYS_fstat, STDERR_FILENO, &first_stderr);
    int status = inherit_job() ? 0 : launch(variables, error);
    joined = status >= 0;
    return status;
}

void membership_leave(void)
{
    if (ticket.wants_stats && starter == raw_syscall(SYS_getpid))
        membership_tell(&(struct message){.kind = MESSAGE_REPORT});
}
