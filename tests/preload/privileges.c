/* Programs that start as root and give that up. */

#include "scenario.h"

#include <glob.h>
#include <grp.h>
#include <linux/capability.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>

enum {
    NOBODY = 65534,
    CREDENTIALS_BYTES = 1024
};

static uint8_t *data;

static void need_root(void)
{
    if (geteuid() != 0)
        scenario_skip("only root has privileges to drop");
}

static void read_credentials(const char *path, char text[CREDENTIALS_BYTES])
{
    static const char *const fields[] = {"Uid:", "Gid:", "Groups:", "Cap", "NoNewPrivs:"};
    FILE *status = fopen(path, "r");
    CHECK(status);
    size_t length = 0;
    for (char line[256]; fgets(line, sizeof line, status);)
        for (size_t i = 0; i < COUNT_OF(fields); i++)
            if (strncmp(line, fields[i], strlen(fields[i])) == 0)
                length += (size_t)snprintf(text + length, CREDENTIALS_BYTES - length, "%s", line);
    CHECK(length > 0);
    fclose(status);
}

static void check_agent_is_like_this_thread(void)
{
    char own[CREDENTIALS_BYTES], other[CREDENTIALS_BYTES];
    glob_t threads;
    read_credentials("/proc/thread-self/status", own);
    CHECK(glob("/proc/self/task/*/status", 0, NULL, &threads) == 0);
    CHECK(is_native() || threads.gl_pathc > 1);
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        read_credentials(threads.gl_pathv[i], other);
        CHECK(strcmp(own, other) == 0);
    }
    globfree(&threads);
}

static void become_nobody(void)
{
    CHECK(setgroups(1, &(gid_t){NOBODY}) == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
}

static void check_paged_here_and_in_child(void)
{
    send_far(data, PIECE);
    pid_t child = fork();
    CHECK(holds(data, PIECE, 1));
    if (child == 0) {
        send_far(data, PIECE);
        _exit(!holds(data, PIECE, 1) || !holds(map_far(PIECE, 2), PIECE, 2));
    }
    CHECK(outcome_of(child) == 0);
}

SCENARIO(agent_follows_setuid)
{
    need_root();
    data = map_far(PIECE, 1);
    CHECK(setegid(NOBODY) == 0 && seteuid(NOBODY) == 0);
    check_agent_is_like_this_thread();
    CHECK(setreuid(0, 0) == 0 && initgroups("root", NOBODY) == 0);
    check_agent_is_like_this_thread();
    become_nobody();
    check_agent_is_like_this_thread();
    check_paged_here_and_in_child();
}

SCENARIO(agent_follows_capabilities)
{
    need_root();
    data = map_far(PIECE, 1);
    CHECK(prctl(PR_CAPBSET_DROP, CAP_CHOWN) == 0 && prctl(PR_SET_KEEPCAPS, 1) == 0);
    CHECK(syscall(SYS_setresuid, NOBODY, NOBODY, NOBODY) == 0);
    check_agent_is_like_this_thread();
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, gettid()};
    CHECK(syscall(SYS_capset, &header, (struct __user_cap_data_struct[2]){0}) == 0);
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    check_agent_is_like_this_thread();
    CHECK(holds(data, PIECE, 1));
}

static void *act_as_another_user(void *unused)
{
    CHECK(syscall(SYS_setresuid, -1, NOBODY - 1, -1) == 0);
    return unused;
}

/* File servers give each thread the identity of its client. */
SCENARIO(threads_with_identities_of_their_own)
{
    need_root();
    data = map_far(PIECE, 1);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, act_as_another_user, NULL) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
    become_nobody();
    /* A joined thread stays in /proc for a moment. */
    for (struct stat tasks;
         stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink > 2U + (is_native() ? 1 : 2);)
        sched_yield();
    check_agent_is_like_this_thread();
    CHECK(holds(data, PIECE, 1));
}

SCENARIO(setuid_before_being_paged)
{
    need_root();
    data = map_filled(PIECE, 1);
    become_nobody();
    check_paged_here_and_in_child();
    check_agent_is_like_this_thread();
}

SCENARIO(worker_of_a_small_server_that_has_dropped_root)
{
    need_root();
    data = map_filled(PIECE, 1);
    become_nobody();
    pid_t child = fork();
    if (child == 0) {
        check_paged_here_and_in_child();
        _exit(0);
    }
    CHECK(outcome_of(child) == 0);
}

static void enter_empty_root(void)
{
    CHECK((mkdir("empty", 0755) == 0 || errno == EEXIST) && chroot("empty") == 0 &&
          chdir("/") == 0);
}

static int check_data(void *unused)
{
    (void)unused;
    return !holds(data, PIECE, 1);
}

SCENARIO(chroot_then_fork)
{
    need_root();
    data = map_far(2 * PIECE, 1);
    enter_empty_root();
    CHECK(outcome_of(clone(check_data, data + 2 * PIECE, SIGCHLD, NULL)) == 0);
    check_paged_here_and_in_child();
    become_nobody();
    check_paged_here_and_in_child();
}

/* Such a child stops the job if its fork seems disturbed, so no fork may raise an event itself. */
SCENARIO(many_forks_without_proc)
{
    need_root();
    data = map_far(PIECE, 1);
    enter_empty_root();
    become_nobody();
    for (int i = 0; i < 600; i++)
        check_in_child(data, PAGE_BYTES, 1);
}

SCENARIO(chroot_before_being_paged)
{
    need_root();
    data = map_filled(PIECE, 1);
    enter_empty_root();
    check_paged_here_and_in_child();
}

SCENARIO(child_in_new_namespaces)
{
    need_root();
    data = map_far(2 * PIECE, 1);
    int flags = CLONE_NEWUSER | CLONE_NEWNET | CLONE_NEWPID | CLONE_NEWNS | CLONE_NEWIPC | SIGCHLD;
    pid_t child = clone(check_data, data + 2 * PIECE, flags, NULL);
    if (child < 0 && is_native())
        scenario_skip("new namespaces are not allowed here");
    CHECK(outcome_of(child) == 0);
}
