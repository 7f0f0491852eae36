#include "commands.h"
#include "files.h"

#include "../../cli/top/job_list.h"
#include "base/printable.h"
#include "base/units.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* Calls nobody. If there is a file "vitals", a pair of sockets answers with it. */
int __wrap_connect(int call, const struct sockaddr_un *address, socklen_t size);
int __wrap_connect(int call, const struct sockaddr_un *address, socklen_t size)
{
    assert(size < sizeof *address && address->sun_path[0] == '\0');
    assert(strncmp(address->sun_path + 1, JOB_STATUS_PREFIX, strlen(JOB_STATUS_PREFIX)) == 0);
    assert(files_hold("unix", "@", address->sun_path + 1));
    struct input content;
    int ends[2];
    if (!files_find("vitals", &content) || socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) != 0) {
        errno = ECONNREFUSED;
        return -1;
    }
    struct job_status job_status = {.version = JOB_STATUS_VERSION};
    memcpy(&job_status, content.bytes, min_u64(content.size, sizeof job_status));
    send(ends[1], &job_status, sizeof job_status, 0);
    dup2(ends[0], call);
    close(ends[0]);
    close(ends[1]);
    return 0;
}

void try_job_list(void)
{
    struct job_list job_list = {0};
    struct error error = {""};
    assert(job_list_take(&job_list, 0, &error) == 0 || error.text[0]);
    for (size_t i = 0; i < job_list.count; i++) {
        const struct watched_job *job = job_list.jobs[i];
        char *end;
        assert(job->pid == strtol(job->socket_name + strlen(JOB_STATUS_PREFIX), &end, 10));
        assert(end[0] == '-' && end[1] && !end[1 + strspn(end + 1, "0123456789abcdef")]);
        char copy[COMMAND_BYTES];
        assert(strcmp(printable_copy(copy, sizeof copy, job->job_status.spill_dir),
                      job->job_status.spill_dir) == 0);
        assert(i == 0 || job_list.jobs[i - 1]->pid <= job->pid);
        for (size_t j = 0; j < i; j++)
            assert(strcmp(job_list.jobs[j]->socket_name, job->socket_name) != 0);
    }
    job_list_destroy(&job_list);
}
