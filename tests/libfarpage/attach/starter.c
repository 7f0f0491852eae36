/*
 * usage: starter WAY clear|assign|keep COMMAND
 *
 * Clears its environment, or assigns the loader's variables, and then runs a shell command.
 */

#include <fcntl.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define SHELL "/bin/sh"

static const char *way;

static bool is(const char *name)
{
    return strcmp(way, name) == 0;
}

static void replace_self(char *const words[])
{
    if (is("execve"))
        execve(SHELL, words, environ);
    else if (is("execvp"))
        execvp("sh", words);
    else if (is("execl"))
        execl(SHELL, words[0], words[1], words[2], NULL);
    else if (is("execveat"))
        execveat(AT_FDCWD, SHELL, words, environ, 0);
    else if (is("fexecve"))
        fexecve(open(SHELL, O_RDONLY | O_CLOEXEC), words, environ ? environ : (char *[]){NULL});
    else if (is("SYS_execve"))
        syscall(SYS_execve, SHELL, words, environ);
    else if (is("SYS_execveat"))
        syscall(SYS_execveat, AT_FDCWD, SHELL, words, environ, 0);
}

static int copy_output(FILE *stream)
{
    for (int byte; (byte = getc(stream)) != EOF;)
        putchar(byte);
    return pclose(stream);
}

/* NOLINTBEGIN(cert-env33-c, clang-analyzer-security.insecureAPI.vfork): these are under test. */
static int run(char *const words[])
{
    if (is("system"))
        return system(words[2]);
    if (is("popen"))
        return copy_output(popen(words[2], "r"));
    pid_t child = -1;
    if (is("posix_spawn")) {
        posix_spawn(&child, SHELL, NULL, NULL, words, environ);
    } else if (is("posix_spawnp")) {
        posix_spawnp(&child, "sh", NULL, NULL, words, environ);
    } else if (is("vfork") && vfork() == 0) {
        execve(SHELL, words, environ);
        _exit(EXIT_FAILURE);
    }
    replace_self(words);
    int status = -1;
    waitpid(child, &status, 0);
    return status;
}
/* NOLINTEND(cert-env33-c, clang-analyzer-security.insecureAPI.vfork) */

int main(int argc, char **argv)
{
    if (argc != 4)
        return EXIT_FAILURE;
    way = argv[1];
    if (strcmp(argv[2], "clear") == 0) {
        clearenv();
    } else if (strcmp(argv[2], "assign") == 0) {
        setenv("LD_PRELOAD", "libm.so.6", 1);
        setenv("LD_LIBRARY_PATH", "/it's mine", 1);
    }
    char **before = environ;
    int status = run((char *[]){"sh", "-c", argv[3], NULL});
    return WIFEXITED(status) && environ == before ? WEXITSTATUS(status) : EXIT_FAILURE;
}
