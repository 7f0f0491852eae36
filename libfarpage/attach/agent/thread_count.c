#include "attach/agent/thread_count.h"

#include "contract/procfs.h"
#include "contract/raw.h"

#include <fcntl.h>

static long stat_file;

void thread_count_open(void)
{
    stat_file = raw_syscall(SYS_open, "/proc/self/stat", O_RDONLY);
}

struct thread_count thread_count_read(void)
{
    struct procfs_stat stat;
    if (!procfs_reread_stat((int)stat_file, &stat))
        return (struct thread_count){0};
    return (struct thread_count){stat.threads - (stat.state == 'Z'), stat.wait_status};
}
