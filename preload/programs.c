/* Hooks on the ways to start a program, so that it stays in the job or the user hears why not. */

#include "system_calls.h"

#include "contract/raw.h"
#include "inheritance.h"
#include "libc/next.h"

#include <stdarg.h>

/* A call's arguments, but for the environment. */
struct start {
    enum {
        BY_EXECVE,
        BY_EXECVPE,
        BY_EXECVEAT,
        BY_FEXECVE,
        BY_SPAWN,
        BY_SPAWNP
    } function;
    int directory;
    const char *path;
    char *const *arguments;
    int flags;
    pid_t *child;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
};

static int call_libc(char *const environment[], const void *context)
{
    const struct start *start = context;
    switch (start->function) {
    case BY_EXECVE:
        return next()->execve(start->path, start->arguments, environment);
    case BY_EXECVPE:
        return next()->execvpe(start->path, start->arguments, environment);
    case BY_EXECVEAT:
        return next()->execveat(start->directory, start->path, start->arguments, environment,
                                start->flags);
    case BY_FEXECVE:
        return next()->fexecve(start->directory, start->arguments, environment);
    default:
        return (start->function == BY_SPAWN ? next()->posix_spawn : next()->posix_spawnp)(
            start->child, start->path, start->actions, start->attributes, start->arguments,
            environment);
    }
}

static int start_by_path(struct start start, char *const environment[])
{
    return inheritance_start(start.directory, start.path, environment, call_libc, &start);
}

static int start_by_search(struct start start, char *const environment[])
{
    char found[PATH_MAX];
    return inheritance_start(AT_FDCWD, inspect_search(start.path, found), environment, call_libc,
                             &start);
}

static int call_execve(char *const environment[], const void *context)
{
    const long *a = context;
    return (int)raw_syscall_with(SYS_execve, (const long[6]){a[0], a[1], (long)environment});
}

static int call_execveat(char *const environment[], const void *context)
{
    const long *a = context;
    return (int)raw_syscall_with(SYS_execveat,
                                 (const long[6]){a[0], a[1], a[2], (long)environment, a[4]});
}

long exec_by_system_call(long number, const long a[6])
{
    return number == SYS_execve
               ? inheritance_start(AT_FDCWD, (const char *)a[0], (char **)a[2], call_execve, a)
               : inheritance_start((int)a[0], (const char *)a[1], (char **)a[3], call_execveat, a);
}

HOOK int execve(const char *path, char *const arguments[], char *const environment[])
{
    return start_by_path((struct start){BY_EXECVE, AT_FDCWD, path, .arguments = arguments},
                         environment);
}

HOOK int execv(const char *path, char *const arguments[])
{
    return execve(path, arguments, environ);
}

HOOK int execvpe(const char *name, char *const arguments[], char *const environment[])
{
    return start_by_search((struct start){BY_EXECVPE, .path = name, .arguments = arguments},
                           environment);
}

HOOK int execvp(const char *name, char *const arguments[])
{
    return execvpe(name, arguments, environ);
}

HOOK int execveat(int directory, const char *path, char *const arguments[],
                  char *const environment[], int flags)
{
    return start_by_path((struct start){BY_EXECVEAT, directory, path, arguments, .flags = flags},
                         environment);
}

HOOK int fexecve(int file, char *const arguments[], char *const environment[])
{
    return start_by_path((struct start){BY_FEXECVE, file, "", .arguments = arguments}, environment);
}

typedef int exec_function(const char *, char *const[], char *const[]);

static int exec_list(exec_function *exec, const char *path, const char *first, va_list rest,
                     bool environment_follows)
{
    va_list counting;
    va_copy(counting, rest);
    size_t count = 1;
    for (const char *argument = first; argument; argument = va_arg(counting, const char *))
        count++;
    va_end(counting);

    char *arguments[count];
    arguments[0] = (char *)first;
    for (size_t i = 1; i < count; i++)
        arguments[i] = va_arg(rest, char *);
    return exec(path, arguments, environment_follows ? va_arg(rest, char **) : environ);
}

#define EXEC_LIST_HOOK(name, exec, environment_follows)                       \
    HOOK int name(const char *path, const char *first, ...)                   \
    {                                                                         \
        va_list rest;                                                         \
        va_start(rest, first);                                                \
        int result = exec_list(exec, path, first, rest, environment_follows); \
        va_end(rest);                                                         \
        return result;                                                        \
    }

EXEC_LIST_HOOK(execl, execve, false)
EXEC_LIST_HOOK(execle, execve, true)
EXEC_LIST_HOOK(execlp, execvpe, false)

HOOK int posix_spawn(pid_t *child, const char *path, const posix_spawn_file_actions_t *actions,
                     const posix_spawnattr_t *attributes, char *const arguments[],
                     char *const environment[])
{
    return start_by_path(
        (struct start){BY_SPAWN, AT_FDCWD, path, arguments, 0, child, actions, attributes},
        environment);
}

HOOK int posix_spawnp(pid_t *child, const char *name, const posix_spawn_file_actions_t *actions,
                      const posix_spawnattr_t *attributes, char *const arguments[],
                      char *const environment[])
{
    return start_by_search(
        (struct start){BY_SPAWNP, AT_FDCWD, name, arguments, 0, child, actions, attributes},
        environment);
}
