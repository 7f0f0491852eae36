/* Hooks on the ways to start a program, so that farpage never does nothing in silence. */

#include "programs.h"

#include "attach/inspect.h"
#include "attach/membership.h"
#include "next.h"

#include <stdarg.h>

enum {
    WARNING_BYTES = 512
};

void before_exec(int directory, const char *path)
{
    char warning[WARNING_BYTES];
    if (path && inspect_program(directory, path, warning, sizeof warning) && membership_join())
        membership_warn(warning);
}

static void before_search(const char *name)
{
    char found[PATH_MAX];
    before_exec(AT_FDCWD, inspect_search(name, found));
}

HOOK int execve(const char *path, char *const arguments[], char *const environment[])
{
    before_exec(AT_FDCWD, path);
    return next()->execve(path, arguments, environment);
}

HOOK int execv(const char *path, char *const arguments[])
{
    return execve(path, arguments, environ);
}

HOOK int execvpe(const char *name, char *const arguments[], char *const environment[])
{
    before_search(name);
    return next()->execvpe(name, arguments, environment);
}

HOOK int execvp(const char *name, char *const arguments[])
{
    return execvpe(name, arguments, environ);
}

HOOK int execveat(int directory, const char *path, char *const arguments[],
                  char *const environment[], int flags)
{
    before_exec(directory, path);
    return next()->execveat(directory, path, arguments, environment, flags);
}

HOOK int fexecve(int file, char *const arguments[], char *const environment[])
{
    before_exec(file, "");
    return next()->fexecve(file, arguments, environment);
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
    before_exec(AT_FDCWD, path);
    return next()->posix_spawn(child, path, actions, attributes, arguments, environment);
}

HOOK int posix_spawnp(pid_t *child, const char *name, const posix_spawn_file_actions_t *actions,
                      const posix_spawnattr_t *attributes, char *const arguments[],
                      char *const environment[])
{
    before_search(name);
    return next()->posix_spawnp(child, name, actions, attributes, arguments, environment);
}
