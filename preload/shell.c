/*
 * Hooks on system() and popen(). They start their shell out of reach of any hook and with
 * `environ`, which other threads may be reading. So that shell mends its environment and execs.
 */

#include "attach/join/membership.h"
#include "attach/join/text.h"
#include "base/units.h"
#include "contract/raw.h"
#include "contract/ticket.h"
#include "coredump/limit.h"
#include "coredump/waits.h"
#include "inheritance.h"
#include "libc/next.h"

#include <paths.h>
#include <string.h>

#define LONGEST_ARGUMENT (32 * PAGE_BYTES)

struct script {
    char *text; /* NULL while it is only measured. */
    size_t length;
};

struct shell_call {
    const char *command;
    const char *mode; /* This and `stream` are NULL for system(). */
    FILE **stream;
};

static void put(struct script *script, const char *text, size_t length)
{
    if (script->text)
        memcpy(script->text + script->length, text, length);
    script->length += length;
}

static void put_plain(struct script *script, const char *text)
{
    put(script, text, strlen(text));
}

static void put_quoted(struct script *script, const char *text)
{
    put_plain(script, "'");
    for (; *text; text++)
        if (*text == '\'')
            put_plain(script, "'\\''");
        else
            put(script, text, 1);
    put_plain(script, "'");
}

static void compose(struct script *script, char *const environment[], const char *command)
{
    static const char *const names[] = {"LD_PRELOAD", "LD_LIBRARY_PATH", TICKET_VARIABLE};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *value = text_find_variable(environment, names[i]);
        put_plain(script, value ? "export " : "unset ");
        put_plain(script, names[i]);
        if (value) {
            put_plain(script, "=");
            put_quoted(script, value);
        }
        put_plain(script, "; ");
    }
    put_plain(script, "exec " _PATH_BSHELL " -c -- ");
    put_quoted(script, command);
    put(script, " sh", sizeof " sh");
}

/* A thread that is cancelled in system() never returns to inheritance_start(). */
static void after_cancel(void *unused)
{
    (void)unused;
    core_limit_withhold();
}

static int call_libc(const struct shell_call *call, const char *command)
{
    volatile int status = 0;
    pthread_cleanup_push(after_cancel, NULL);
    if (call->stream)
        *call->stream = next()->popen(command, call->mode);
    else
        status = waits_after_exit(next()->system(command));
    pthread_cleanup_pop(false);
    return status;
}

static int run_shell(char *const environment[], const void *context)
{
    const struct shell_call *call = context;
    if (environment == environ || !call->command)
        return call_libc(call, call->command);

    struct script script = {0};
    compose(&script, environment, call->command);
    /* Quoting has made it longer than the kernel lets an argument be. */
    if (script.length > LONGEST_ARGUMENT) {
        membership_warn("a very long shell command runs outside the job, because the program has "
                        "changed LD_PRELOAD");
        return call_libc(call, call->command);
    }
    /* A command can be longer than a thread's stack. */
    long memory = raw_syscall(SYS_mmap, NULL, script.length, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory < 0)
        return (int)hook_result(memory);
    script = (struct script){(char *)memory, 0};
    compose(&script, environment, call->command);
    int result = call_libc(call, script.text);
    raw_syscall(SYS_munmap, memory, script.length);
    return result;
}

HOOK int system(const char *command)
{
    return inheritance_start(AT_FDCWD, _PATH_BSHELL, environ, run_shell,
                             &(struct shell_call){.command = command});
}

HOOK FILE *popen(const char *command, const char *mode)
{
    FILE *stream = NULL;
    inheritance_start(AT_FDCWD, _PATH_BSHELL, environ, run_shell,
                      &(struct shell_call){command, mode, &stream});
    return stream;
}
