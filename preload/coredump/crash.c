#include "crash.h"

#include "../libc/next.h"
#include "attach/join/membership.h"
#include "attach/join/text.h"
#include "contract/message.h"
#include "contract/procfs.h"
#include "contract/rlimits.h"
#include "contract/signal_action.h"
#include "limit.h"
#include "writer.h"

#include <limits.h>
#include <string.h>

enum {
    STACK_BYTES = 64 * 1024,
    DUMPABLE_BY_USER = 1,
    CORE_MODE = 0600
};

struct crash {
    const siginfo_t *info;
    struct thread_state thread;
    struct layout layout;
    long file;
};

bool crash_goes_to_handler(void)
{
    static _Atomic char first;
    if (first == '\0') {
        char found = procfs_read_digit("/proc/sys/kernel/core_pattern");
        first = found ? found : '\n';
    }
    return first == '|' || first == '@';
}

/* Before the program can install a seccomp filter that forbids the look. */
__attribute__((constructor)) static void read_pattern(void)
{
    crash_goes_to_handler();
}

static long create_in(const char *directory, char path[PATH_MAX])
{
    text_join(path, PATH_MAX, directory, strcmp(directory, "/") == 0 ? "" : "/", "core.",
              DECIMAL(raw_syscall(SYS_getpid)), ".", DECIMAL(raw_syscall(SYS_time, NULL)));
    long file = raw_syscall(SYS_open, path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, CORE_MODE);
    raw_syscall(SYS_fchmod, file, CORE_MODE);
    return file;
}

static void write_core(struct crash *crash, uint64_t limit)
{
    char directory[PATH_MAX] = "";
    char path[PATH_MAX];
    if (raw_syscall(SYS_getcwd, directory, sizeof directory) > 0 && directory[0] == '/')
        crash->file = create_in(directory, path);
    if (crash->file < 0)
        crash->file = create_in("/var/tmp", path);
    long status = crash->file < 0 ? crash->file
                                  : writer_dump(crash->file, limit, crash->info, &crash->thread,
                                                &crash->layout);
    char text[MESSAGE_TEXT_BYTES];
    text_join(text, sizeof text, "process ", DECIMAL(raw_syscall(SYS_getpid)),
              crash->file < 0 ? " has crashed, and cannot create its core '"
              : status < 0    ? " has crashed, and only a part of its core is in '"
                              : " has crashed, and its complete core is '",
              path, status < 0 ? "': " : "'",
              status == -EFBIG ? "`ulimit -c` or `ulimit -f` has no room for the rest"
              : status < 0     ? text_of_error(status)
                               : "");
    membership_warn(text);
}

/*
 * The kernel can read a file while it dumps, so the core that was just written takes the place of
 * the paged memory. What that core lacks is unmapped. False if zeros may be left.
 */
static bool replace_area(const struct crash *crash, const struct area *area)
{
    struct range kept = {area->range.start, area->range.start + area->dumped_bytes};
    if (!range_is_empty(kept)) {
        if (raw_syscall(SYS_mmap, kept.start, range_bytes(kept), PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, crash->file,
                        area->core_offset) < 0 ||
            /* A private mapping of a file is dumped only if it has been written to. */
            raw_syscall(SYS_madvise, kept.start, PAGE_BYTES, MADV_POPULATE_WRITE) < 0)
            return false;
        raw_syscall(SYS_mprotect, kept.start, range_bytes(kept), area->protection);
    }
    struct range lost = {kept.end, area->range.end};
    bool holds_handler = (uintptr_t)crash->thread.context - lost.start < range_bytes(lost);
    return range_is_empty(lost) ||
           (!holds_handler && raw_syscall(SYS_munmap, lost.start, range_bytes(lost)) == 0);
}

static void prepare_dump(void *argument)
{
    /* The caller's stack may be about to be replaced. */
    struct crash crash = *(struct crash *)argument;
    limit_set_soft(LIMIT_DESCRIPTORS, RLIM_INFINITY);

    bool is_alone =
        threads_stop_others(&crash.thread, signal_action_swap(crash.info->si_signo, NULL).restorer);
    bool is_known = layout_read(&crash.layout);
    uint64_t limit = raw_limit(RLIMIT_CORE).rlim_cur;
    if (is_known && limit >= PAGE_BYTES &&
        raw_syscall(SYS_prctl, PR_GET_DUMPABLE) == DUMPABLE_BY_USER)
        write_core(&crash, limit);

    bool is_true = is_alone && is_known;
    for (size_t i = 0; is_true && i < crash.layout.count; i++) {
        const struct area *area = &crash.layout.areas[i];
        if (area->is_paged && !area->is_excluded)
            is_true = replace_area(&crash, area);
    }
    /* No core is better than one with zeros. */
    if (!is_true)
        raw_syscall(SYS_prctl, PR_SET_DUMPABLE, 0);
}

void crash_die(const siginfo_t *info, ucontext_t *context, bool is_paged)
{
    static _Alignas(16) uint8_t stack[STACK_BYTES];
    static atomic_flag is_taken = ATOMIC_FLAG_INIT;
    int signal = info->si_signo;
    signal_mask_swap(UINT64_MAX);
    core_limit_restore();
    if (is_paged && raw_syscall(SYS_prctl, PR_GET_DUMPABLE) != 0) {
        if (atomic_flag_test_and_set(&is_taken))
            threads_stop_self(context);
        struct crash crash = {.info = info, .thread = threads_describe(context), .file = -1};
        raw_call_on_stack(prepare_dump, &crash, stack + STACK_BYTES);
    }

    /* It arrives as the handler returns, so the kernel records the registers of the crash. */
    signal_action_swap(signal, &(struct signal_action){.plain = SIG_DFL});
    raw_syscall(SYS_rt_tgsigqueueinfo, raw_syscall(SYS_getpid), raw_syscall(SYS_gettid), signal,
                info);
    uint64_t mask = ~(UINT64_C(1) << (signal - 1));
    memcpy(&context->uc_sigmask, &mask, sizeof mask);
}
