#include "job/state/members.h"

#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

int member_file_create(struct ticket *ticket)
{
    char name[MEMBER_FILE_NAME_BYTES];
    ticket_member_file_name(ticket, name);
    struct stat file;
    ticket->member_file_descriptor = memfd_create(name, MFD_CLOEXEC);
    if (ticket->member_file_descriptor < 0 || fstat(ticket->member_file_descriptor, &file) != 0)
        return -1;
    ticket->member_file_device = file.st_dev;
    ticket->member_file_inode = file.st_ino;
    return 0;
}

void member_file_await_no_lock(int member_file)
{
    fcntl(member_file, F_OFD_SETLKW, &(struct flock){.l_type = F_WRLCK});
    fcntl(member_file, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
}

static bool is_same_text(const char *a, const void *b)
{
    return strcmp(a, b) == 0;
}

bool member_file_is_empty(int member_file, const struct ticket *ticket)
{
    char entry[TICKET_ENTRY_BYTES];
    ticket_format(ticket, entry);
    glob_t environments = {0};
    glob("/proc/[0-9]*/environ", GLOB_NOSORT, NULL, &environments);
    bool found = false;
    for (size_t i = 0; i < environments.gl_pathc && !found; i++)
        found =
            procfs_find(AT_FDCWD, environments.gl_pathv[i], '\0', is_same_text, entry, &(long){0});
    globfree(&environments);

    struct flock holder = {.l_type = F_WRLCK};
    return !found && fcntl(member_file, F_OFD_GETLK, &holder) == 0 && holder.l_type == F_UNLCK;
}
