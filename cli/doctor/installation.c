/* Whether farpage's parts are all there, and start a job together. */

#include "checks.h"

#include "attach/join/launch.h"
#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const struct part {
    const char *directory;
    const char *name;
    int access;
} parts[] = {
    {BINDIR_FROM_PAGERDIR, "farpage", X_OK},
    {".", "farpage-pager", X_OK},
    {LIBDIR_FROM_PAGERDIR, "libfarpage-preload.so", R_OK},
};

static int locate(const struct part *part, char path[PATH_MAX])
{
    int status = launch_locate("/proc/self/exe", part->directory, part->name, path);
    return status == 0 && access(path, part->access) != 0 ? -errno : status;
}

void check_parts(void)
{
    bool is_whole = true;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        char path[PATH_MAX] = "";
        int status = locate(&parts[i], path);
        if (status == 0)
            continue;
        is_whole = false;
        findings_add("parts", VERDICT_FAILURE,
                     "cannot use %s at '%s' (%s); install farpage again, from its package or its "
                     "source",
                     parts[i].name, path, strerror(-status));
        findings_fix(NULL, "sudo meson install -C build");
    }
    if (is_whole)
        findings_add("parts", VERDICT_OK,
                     "farpage " FARPAGE_VERSION " has its launcher, pager and shim");
}

/* Returns the launcher's wait status, and keeps the first line of its stderr. */
static int run_job(struct error *said)
{
    char path[PATH_MAX];
    int ends[2];
    int status = locate(&parts[0], path);
    if (status < 0 || pipe2(ends, O_CLOEXEC) != 0)
        return status < 0 ? status : -errno;
    /* The last job's files must stay as they are. */
    unsetenv("FARPAGE_STATS");
    unsetenv("FARPAGE_RECORD");
    const char *words[] = {path, "run", "--log=quiet", "--", "/bin/sh", "-c", ":", NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    pid_t launcher;
    status = -posix_spawn(&launcher, path, &actions, NULL, (char *const *)words, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);

    /* The pipe ends with the pager, so by then the servers have their slabs back. */
    FILE *file = fdopen(ends[0], "r");
    if (!file)
        abort();
    if (fgets(said->text, sizeof said->text, file))
        said->text[strcspn(said->text, "\n")] = '\0';
    while (fgetc(file) != EOF)
        ;
    fclose(file);
    if (status == 0 && waitpid(launcher, &status, 0) < 0)
        return -errno;
    return status;
}

void check_job(void)
{
    struct error said = {""};
    /* Where it is inherited as ignored, there would be no status to wait for. */
    signal(SIGCHLD, SIG_DFL);
    int status = run_job(&said);
    if (status == 0 && !said.text[0]) {
        findings_add("job", VERDICT_OK, "one has started and ended with these settings");
        return;
    }
    if (!said.text[0])
        error_set(&said, 0, "%s", status < 0 ? strerror(-status) : "it did not say why");
    findings_add("job", status == 0 ? VERDICT_WARNING : VERDICT_FAILURE, "a trial job %s: %s",
                 status == 0 ? "complained" : "failed", said.text);
    findings_fix(NULL, "farpage run --log debug -- true");
}
