#include "attach/survey.h"

#include "attach/text.h"
#include "contract/raw.h"

#include <fcntl.h>

static long stat_file;

void survey_open(void)
{
    stat_file = raw_syscall(SYS_open, "/proc/self/stat", O_RDONLY);
}

struct census survey_threads(void)
{
    char stat[1024] = "";
    raw_syscall(SYS_pread64, stat_file, stat, sizeof stat - 1, 0);
    return (struct census){text_to_number(text_stat_field(stat, STAT_THREADS)) -
                               (*text_stat_field(stat, STAT_STATE) == 'Z'),
                           (int)(text_to_number(text_stat_field(stat, STAT_EXIT_CODE)) >> 8)};
}
