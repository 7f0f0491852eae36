/*
 * usage: holder STEP...
 *
 *   KIND:MIB     Fills memory of a kind: heap, static, library, stack, thread, shared, file or
 *                inline, which is an mmap that passes libc by.
 *   fork:COUNT   The children go on with the steps, and the parent waits for them at its end.
 *   again        Writes what it has filled last once more.
 *   share        Starts a child on the same memory, as vfork() does, which sleeps.
 *   hide         Writes over its environment, as a server does with its title.
 *   retire       Its first thread exits, and another goes on.
 *   pause:NAME   Adds a line to NAME.paused, and waits until NAME.resume exists.
 */

#include "base/units.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "holder.h"

static char static_array[STATIC_BYTES];
static volatile char *filled;
static size_t filled_bytes;

static void fill(volatile char *memory, size_t bytes)
{
    if (!memory || memory == MAP_FAILED)
        abort();
    for (size_t at = 0; at < bytes; at += PAGE_BYTES)
        memory[at] = 1;
    filled = memory;
    filled_bytes = bytes;
}

static void pause_at(const char *name)
{
    char path[256];
    snprintf(path, sizeof path, "%s.paused", name);
    int file = open(path, O_WRONLY | O_CREAT | O_APPEND, 0600);
    dprintf(file, "%d\n", getpid());
    close(file);
    snprintf(path, sizeof path, "%s.resume", name);
    while (access(path, F_OK) != 0)
        usleep(20000);
}

static void *map_inline(size_t bytes)
{
    register long flags __asm__("r10") = MAP_PRIVATE | MAP_ANONYMOUS;
    register long file __asm__("r8") = -1;
    register long offset __asm__("r9") = 0;
    void *memory;
    __asm__ volatile("syscall"
                     : "=a"(memory)
                     : "0"((long)SYS_mmap), "D"(0L), "S"(bytes),
                       "d"((long)(PROT_READ | PROT_WRITE)), "r"(flags), "r"(file), "r"(offset)
                     : "rcx", "r11", "memory");
    return memory;
}

static void *map_file(size_t bytes)
{
    int file = open("data", O_RDWR | O_CREAT, 0600);
    return ftruncate(file, (off_t)bytes) == 0
               ? mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0)
               : NULL;
}

__attribute__((noinline)) static void *fill_stack(void *bytes)
{
    volatile char array[(size_t)bytes];
    fill(array, (size_t)bytes);
    filled = NULL;
    return NULL;
}

static void *fill_stack_and_stay(void *bytes)
{
    fill_stack(bytes);
    pause();
    return NULL;
}

static void start_thread(void *(*routine)(void *), void *argument, size_t stack_bytes)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_bytes + MIB);
    if (pthread_create(&thread, &attributes, routine, argument) != 0)
        abort();
}

static int sleep_with_parent(void *unused)
{
    (void)unused;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    return pause();
}

static bool is(const char *step, const char *name)
{
    return strncmp(step, name, strlen(name)) == 0;
}

static void take_step(const char *step, size_t count)
{
    static char stack[64 * KIB];
    size_t bytes = max_u64(count, 1) * MIB;
    if (is(step, "heap:"))
        fill(malloc(bytes), bytes);
    else if (is(step, "static:"))
        fill(static_array, bytes);
    else if (is(step, "library:"))
        fill(library_array(), bytes);
    else if (is(step, "stack:"))
        fill_stack((void *)bytes);
    else if (is(step, "thread:"))
        start_thread(fill_stack_and_stay, (void *)bytes, bytes);
    else if (is(step, "shared:"))
        fill(mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0), bytes);
    else if (is(step, "file:"))
        fill(map_file(bytes), bytes);
    else if (is(step, "inline:"))
        fill(map_inline(bytes), bytes);
    else if (is(step, "again"))
        fill(filled, filled_bytes);
    else if (is(step, "share"))
        clone(sleep_with_parent, stack + sizeof stack, CLONE_VM, NULL);
    else if (is(step, "hide"))
        for (char **entry = environ; *entry; entry++)
            memset(*entry, ' ', strlen(*entry));
    else if (is(step, "pause:"))
        pause_at(step + strlen("pause:"));
    else if (is(step, "fork:"))
        while (count-- > 0 && fork() > 0)
            ;
    else
        abort();
}

static void *take_steps(void *steps)
{
    for (char **step = steps; *step; step++) {
        if (is(*step, "retire")) {
            start_thread(take_steps, step + 1, 0);
            pthread_exit(NULL);
        }
        const char *colon = strchr(*step, ':');
        take_step(*step, colon ? strtoul(colon + 1, NULL, 10) : 0);
    }
    int status = 0;
    while (status == 0 && wait(&status) > 0)
        ;
    exit(status != 0);
}

int main(int argc, char **argv)
{
    (void)argc;
    take_steps(argv + 1);
}
