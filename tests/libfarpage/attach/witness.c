/*
 * usage: witness plain|attached|main-exits|hidden|relay NAME
 *
 * Writes its process id to NAME.paused, waits for the end of its input on a second thread, and then
 * creates NAME.saw, as a later step would publish its result.
 *
 *   attached     It has enough heap for an agent.
 *   main-exits   Its main thread is gone.
 *   hidden       It is not dumpable.
 *   relay        It keeps handing the wait on to a child, and exiting.
 */

#include "base/units.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static char verdict[PATH_MAX];
static void *volatile heap;

static int input_has_ended(int timeout_ms)
{
    return poll(&(struct pollfd){.fd = STDIN_FILENO}, 1, timeout_ms) == 1;
}

static void *watch(void *unused)
{
    while (!input_has_ended(-1))
        ;
    exit(creat(verdict, 0600) < 0);
    return unused;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return EXIT_FAILURE;
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    if (strcmp(argv[1], "attached") == 0)
        heap = malloc(9 * MIB);
    if (strcmp(argv[1], "hidden") == 0)
        prctl(PR_SET_DUMPABLE, 0);

    char path[PATH_MAX];
    snprintf(verdict, sizeof verdict, "%s.saw", argv[2]);
    snprintf(path, sizeof path, "%s.paused", argv[2]);
    dprintf(creat(path, 0600), "%d\n", getpid());

    while (strcmp(argv[1], "relay") == 0 && !input_has_ended(2))
        if (fork() > 0)
            _exit(EXIT_SUCCESS);
    pthread_t thread;
    pthread_create(&thread, NULL, watch, NULL);
    if (strcmp(argv[1], "main-exits") == 0)
        pthread_exit(NULL);
    return pthread_join(thread, NULL);
}
