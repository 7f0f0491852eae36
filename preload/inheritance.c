/* Decides how much of the job a program that this process starts is given. */

#include "inheritance.h"

#include "attach/join/membership.h"
#include "attach/join/text.h"
#include "contract/raw.h"
#include "coredump/limit.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

enum {
    WARNING_BYTES = 512
};

static char shim[PATH_MAX];

/* At the start, before the program can change its directory. */
__attribute__((constructor)) static void locate_shim(void)
{
    Dl_info self;
    if (shim[0] || !dladdr(shim, &self))
        return;
    if (self.dli_fname[0] != '/' && raw_syscall(SYS_getcwd, shim, sizeof shim) < 0)
        shim[0] = '\0';
    size_t length = strlen(shim);
    text_join(shim + length, sizeof shim - length, length ? "/" : "", self.dli_fname);
}

/* What keeps the shim out that lies with this process, and not with the program. */
static const char *find_obstacle(bool has_ticket, enum program_kind *kind)
{
    /* su, sudo and sshd clear the environment so that another user gets nothing of it. */
    if (!has_ticket && raw_syscall(SYS_getuid) != (long)getauxval(AT_UID)) {
        *kind = PROGRAM_PRIVILEGED;
        return "it is started as another user, with an environment of its own";
    }
    if (strpbrk(shim, ":;") || raw_syscall(SYS_faccessat, AT_FDCWD, shim, R_OK) != 0) {
        *kind = PROGRAM_WITHOUT_SHIM;
        return SHIM_NAME " is out of its reach, as in a chroot";
    }
    return NULL;
}

static int start_adapted(int directory, const char *path, char *const environment[],
                         environment_user *start, const void *context)
{
    locate_shim();
    const struct ticket *ticket = membership_join();
    if (!ticket)
        return environment_adapt(environment, NULL, PROGRAM_OUTSIDE, start, context);
    char entry[TICKET_ENTRY_BYTES];
    ticket_format(ticket, entry);
    const char *given = text_find_variable(environment, TICKET_VARIABLE);
    /* A nested `farpage run` has chosen for its own job, and has warned. */
    if (given && strcmp(given, entry + sizeof TICKET_VARIABLE) != 0 &&
        strcmp(program_invocation_short_name, "farpage") == 0)
        return start(environment, context);

    char warning[WARNING_BYTES] = "";
    enum program_kind kind =
        path ? inspect_program(directory, path, warning, sizeof warning) : PROGRAM_PAGED;
    const char *obstacle =
        kind == PROGRAM_PAGED || kind == PROGRAM_UNPAGED ? find_obstacle(given, &kind) : NULL;
    if (obstacle && path && inspect_is_runnable(directory, path))
        inspect_word_warning(path, obstacle, warning, sizeof warning);
    /* That is how a job is meant to use Slurm. */
    if (warning[0] && kind != PROGRAM_SCHEDULER)
        membership_warn(warning);
    return environment_adapt(environment, &(struct job_marks){shim, entry}, kind, start, context);
}

int inheritance_start(int directory, const char *path, char *const environment[],
                      environment_user *start, const void *context)
{
    core_limit_restore();
    int result = start_adapted(directory, path, environment, start, context);
    core_limit_withhold();
    return result;
}
