#include "attach/core_marks.h"

#include "contract/mailbox.h"
#include "contract/raw.h"

#include <asm/prctl.h>
#include <sys/mman.h>

long core_marks_set(const void *window)
{
    const struct window *own = window;
    raw_syscall(SYS_madvise, own->staging, sizeof own->staging, MADV_DODUMP);
    return raw_syscall(SYS_arch_prctl, ARCH_SET_GS, own->mailbox.core_tag);
}
