#include "notes.h"

#include "contract/procfs.h"
#include "contract/raw.h"

#include <elf.h>
#include <errno.h>
#include <string.h>
#include <sys/procfs.h>

enum {
    USER_DATA_SELECTOR = 0x2b
};

struct output {
    long file;
    uint64_t offset;
    long status;
};

static void put(struct output *out, const void *bytes, uint64_t count)
{
    long written = raw_syscall(SYS_pwrite64, out->file, bytes, count, out->offset);
    if (written != (long)count)
        out->status = written < 0 ? written : -ENOSPC;
    out->offset += count;
}

static void begin_note(struct output *out, uint32_t type, uint64_t bytes)
{
    struct {
        Elf64_Nhdr header;
        char name[8];
    } start = {{sizeof "CORE", (uint32_t)bytes, type}, "CORE"};
    put(out, &start, sizeof start);
}

static void end_note(struct output *out)
{
    put(out, "\0\0\0", -out->offset % 4);
}

static void put_note(struct output *out, uint32_t type, const void *content, uint64_t bytes)
{
    begin_note(out, type, bytes);
    put(out, content, bytes);
    end_note(out);
}

static void put_thread(struct output *out, const struct thread_state *thread, int signal)
{
    const mcontext_t *machine = &thread->context->uc_mcontext;
    const unsigned long long *r = (const unsigned long long *)machine->gregs;
    /* clang-format off */
    struct user_regs_struct registers = {
        .rax = r[REG_RAX], .rbx = r[REG_RBX], .rcx = r[REG_RCX], .rdx = r[REG_RDX],
        .rsi = r[REG_RSI], .rdi = r[REG_RDI], .rbp = r[REG_RBP], .rsp = r[REG_RSP],
        .r8 = r[REG_R8], .r9 = r[REG_R9], .r10 = r[REG_R10], .r11 = r[REG_R11],
        .r12 = r[REG_R12], .r13 = r[REG_R13], .r14 = r[REG_R14], .r15 = r[REG_R15],
        .rip = r[REG_RIP], .eflags = r[REG_EFL], .cs = (uint16_t)r[REG_CSGSFS],
        .ss = USER_DATA_SELECTOR, .fs_base = thread->fs_base, .orig_rax = ~0ULL,
    };
    /* clang-format on */
    struct elf_prstatus status = {.pr_info.si_signo = signal,
                                  .pr_cursig = (short)signal,
                                  .pr_pid = thread->id,
                                  .pr_fpvalid = machine->fpregs != NULL};
    memcpy(status.pr_reg, &registers, sizeof registers);
    put_note(out, NT_PRSTATUS, &status, sizeof status);
    if (machine->fpregs)
        put_note(out, NT_FPREGSET, machine->fpregs, sizeof *machine->fpregs);
}

static void put_process(struct output *out)
{
    struct elf_prpsinfo process = {.pr_sname = 'R',
                                   .pr_uid = (uid_t)raw_syscall(SYS_getuid),
                                   .pr_gid = (gid_t)raw_syscall(SYS_getgid),
                                   .pr_pid = (pid_t)raw_syscall(SYS_getpid),
                                   .pr_ppid = (pid_t)raw_syscall(SYS_getppid)};
    procfs_read(AT_FDCWD, "/proc/self/comm", process.pr_fname, sizeof process.pr_fname);
    process.pr_fname[strcspn(process.pr_fname, "\n")] = '\0';
    size_t length = procfs_read(AT_FDCWD, "/proc/thread-self/cmdline", process.pr_psargs,
                                sizeof process.pr_psargs);
    for (size_t i = 0; i + 1 < length; i++)
        if (process.pr_psargs[i] == '\0')
            process.pr_psargs[i] = ' ';
    put_note(out, NT_PRPSINFO, &process, sizeof process);

    char vector[PAGE_BYTES];
    put_note(out, NT_AUXV, vector,
             procfs_read(AT_FDCWD, "/proc/thread-self/auxv", vector, sizeof vector));
}

static void put_files(struct output *out, const struct layout *layout)
{
    const struct area *end = layout->areas + layout->count;
    uint64_t heading[] = {0, PAGE_BYTES};
    uint64_t bytes = sizeof heading;
    for (const struct area *area = layout->areas; area < end; area++) {
        heading[0] += area->is_file;
        bytes += area->is_file ? 3 * sizeof(uint64_t) + strlen(area->name) + 1 : 0;
    }
    begin_note(out, NT_FILE, bytes);
    put(out, heading, sizeof heading);
    for (const struct area *area = layout->areas; area < end; area++) {
        uint64_t entry[] = {area->range.start, area->range.end, area->file_offset / PAGE_BYTES};
        if (area->is_file)
            put(out, entry, sizeof entry);
    }
    for (const struct area *area = layout->areas; area < end; area++)
        if (area->is_file)
            put(out, area->name, strlen(area->name) + 1);
    end_note(out);
}

long notes_write(long file, uint64_t offset, const siginfo_t *info,
                 const struct thread_state *threads, const struct layout *layout)
{
    struct output out = {file, offset, 0};
    put_thread(&out, threads, info->si_signo);
    put_process(&out);
    put_note(&out, NT_SIGINFO, info, sizeof *info);
    put_files(&out, layout);
    for (const struct thread_state *thread = threads->next; thread; thread = thread->next)
        put_thread(&out, thread, info->si_signo);
    return out.status < 0 ? out.status : (long)out.offset;
}
