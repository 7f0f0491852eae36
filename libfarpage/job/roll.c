#include "job/roll.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

int roll_create(void)
{
    return memfd_create(ROLL_NAME, MFD_CLOEXEC);
}

void roll_await_no_lock(int roll)
{
    fcntl(roll, F_OFD_SETLKW, &(struct flock){.l_type = F_WRLCK});
    fcntl(roll, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
}

static bool environment_holds(const char *path, const char *entry)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    char *variable = NULL;
    size_t capacity = 0;
    bool found = false;
    while (!found && getdelim(&variable, &capacity, '\0', file) > 0)
        found = strcmp(variable, entry) == 0;
    free(variable);
    fclose(file);
    return found;
}

bool roll_is_empty(int roll, const struct ticket *ticket)
{
    char entry[TICKET_ENTRY_BYTES];
    ticket_format(ticket, entry);
    glob_t environments = {0};
    glob("/proc/[0-9]*/environ", GLOB_NOSORT, NULL, &environments);
    bool found = false;
    for (size_t i = 0; i < environments.gl_pathc && !found; i++)
        found = environment_holds(environments.gl_pathv[i], entry);
    globfree(&environments);

    struct flock holder = {.l_type = F_WRLCK};
    return !found && fcntl(roll, F_OFD_GETLK, &holder) == 0 && holder.l_type == F_UNLCK;
}
