#include "attach/join/inspect.h"

#include "attach/join/text.h"
#include "base/units.h"
#include "contract/raw.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    HEAD_BYTES = 256,
    NOTES_BYTES = 512,
    MOST_DYNAMIC_ENTRIES = 256,
    MOST_INTERPRETERS = 4
};

struct verdict {
    enum program_kind kind;
    const char *reason; /* NULL if it can be paged. */
};

static bool read_at(int file, void *buffer, size_t size, uint64_t offset)
{
    memset(buffer, 0, size);
    return raw_syscall(SYS_pread64, file, buffer, size - 1, offset) > 0;
}

static bool has_go_note(int file, const Elf64_Phdr *segment)
{
    char notes[NOTES_BYTES];
    read_at(file, notes, sizeof notes, segment->p_offset);
    uint64_t end = min_u64(segment->p_filesz, sizeof notes);
    for (uint64_t at = 0; at + sizeof(Elf64_Nhdr) + 4 <= end;) {
        Elf64_Nhdr note;
        memcpy(&note, notes + at, sizeof note);
        at += sizeof note;
        if (memcmp(notes + at, "Go", 3) == 0)
            return true;
        at += ((note.n_namesz + UINT64_C(3)) & ~UINT64_C(3)) +
              ((note.n_descsz + UINT64_C(3)) & ~UINT64_C(3));
    }
    return false;
}

static Elf64_Phdr read_segment(int file, const Elf64_Ehdr *header, size_t index)
{
    Elf64_Phdr segment = {0};
    raw_syscall(SYS_pread64, file, &segment, sizeof segment,
                header->e_phoff + index * header->e_phentsize);
    return segment;
}

static uint64_t dynamic_value(int file, const Elf64_Phdr *dynamic, int64_t tag)
{
    Elf64_Dyn entry = {0};
    for (uint64_t i = 0; i < MOST_DYNAMIC_ENTRIES; i++) {
        long length = raw_syscall(SYS_pread64, file, &entry, sizeof entry,
                                  dynamic->p_offset + i * sizeof entry);
        if (length != sizeof entry || entry.d_tag == DT_NULL)
            break;
        if (entry.d_tag == tag)
            return entry.d_un.d_val;
    }
    return 0;
}

/* cgo's runtime does, and then Go maps even its own heap through libc. */
static bool imports_malloc(int file, const Elf64_Ehdr *header, const Elf64_Phdr *dynamic)
{
    uint64_t names = dynamic_value(file, dynamic, DT_STRTAB);
    uint64_t size = dynamic_value(file, dynamic, DT_STRSZ);
    Elf64_Phdr segment = {0};
    for (size_t i = 0; segment.p_type != PT_LOAD || names - segment.p_vaddr >= segment.p_filesz;
         i++) {
        if (i == header->e_phnum)
            return false;
        segment = read_segment(file, header, i);
    }
    char piece[NOTES_BYTES];
    uint64_t start = segment.p_offset + (names - segment.p_vaddr);
    for (uint64_t at = 0; at < size && read_at(file, piece, sizeof piece, start + at);
         at += sizeof piece - sizeof "malloc")
        if (memmem(piece, min_u64(sizeof piece - 1, size - at), "malloc", sizeof "malloc"))
            return true;
    return false;
}

static struct verdict judge_elf(int file, const Elf64_Ehdr *header, const char *path)
{
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != EM_X86_64)
        return (struct verdict){PROGRAM_FOREIGN, "it is not an x86-64 program"};

    char loader[HEAD_BYTES] = "";
    Elf64_Phdr dynamic = {0};
    bool is_go = false;
    for (size_t i = 0; i < header->e_phnum; i++) {
        Elf64_Phdr segment = read_segment(file, header, i);
        if (segment.p_type == PT_INTERP)
            read_at(file, loader, sizeof loader, segment.p_offset);
        if (segment.p_type == PT_DYNAMIC)
            dynamic = segment;
        is_go |= segment.p_type == PT_NOTE && has_go_note(file, &segment);
    }
    if (strstr(loader, "ld-musl"))
        return (struct verdict){PROGRAM_WITHOUT_SHIM,
                                "it uses musl, and the shim is built for glibc"};
    if (is_go && !(loader[0] && dynamic.p_type && imports_malloc(file, header, &dynamic)))
        return (struct verdict){
            PROGRAM_UNPAGED,
            "it is a Go program, whose runtime takes its memory straight from the kernel"};
    if (loader[0] || strstr(path, "ld-linux") || strstr(path, "/ld.so"))
        return (struct verdict){0};
    if (strstr(path, "/valgrind/"))
        return (struct verdict){PROGRAM_UNPAGED, "valgrind's programs cannot be paged"};
    return (struct verdict){PROGRAM_UNPAGED,
                            "it is statically linked, so LD_PRELOAD has no effect"};
}

static struct verdict judge_privileges(int directory, const char *path)
{
    struct stat status = {0};
    raw_syscall(SYS_newfstatat, directory, path, &status, AT_EMPTY_PATH);
    uid_t user = (uid_t)raw_syscall(SYS_getuid);
    const char *reason = NULL;
    if ((status.st_mode & S_ISUID) && status.st_uid != user)
        reason = "it is setuid, so the loader ignores LD_PRELOAD";
    else if ((status.st_mode & S_ISGID) && status.st_gid != (gid_t)raw_syscall(SYS_getgid))
        reason = "it is setgid, so the loader ignores LD_PRELOAD";
    else if (user != 0 && directory == AT_FDCWD &&
             raw_syscall(SYS_getxattr, path, "security.capability", NULL, 0) > 0)
        reason = "it has file capabilities, so the loader ignores LD_PRELOAD";
    return (struct verdict){reason ? PROGRAM_PRIVILEGED : PROGRAM_PAGED, reason};
}

/* These copy their environment to where the job's pager, or the shim itself, is out of reach. */
static struct verdict judge_name(const char *path)
{
    static const char *const schedulers[] = {"salloc", "sbatch", "srun"};
    static const char *const containers[] = {
        "apptainer", "bwrap",   "ch-run",      "crun",       "docker",          "enroot",
        "flatpak",   "nerdctl", "podman",      "podman-hpc", "run-singularity", "runc",
        "sarus",     "shifter", "singularity", "udocker",    "systemd-nspawn"};
    const char *name = basename(path);
    for (size_t i = 0; i < COUNT_OF(schedulers); i++)
        if (strcmp(name, schedulers[i]) == 0)
            return (struct verdict){PROGRAM_SCHEDULER,
                                    "a job cannot span Slurm's steps, so put `farpage run` in one"};
    for (size_t i = 0; i < COUNT_OF(containers); i++)
        if (strcmp(name, containers[i]) == 0)
            return (struct verdict){PROGRAM_CONTAINER,
                                    "a job cannot span containers, so put `farpage run` in one"};
    return (struct verdict){0};
}

/* For a script, `head` receives its first bytes. */
static struct verdict judge_file(int directory, const char *path, char head[HEAD_BYTES])
{
    head[0] = '\0';
    struct verdict verdict = judge_name(path);
    if (verdict.reason)
        return verdict;
    long file = path[0]
                    ? raw_syscall(SYS_openat, directory, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
                    : directory;
    if (file >= 0 && read_at((int)file, head, HEAD_BYTES, 0) &&
        memcmp(head, ELFMAG, SELFMAG) == 0) {
        Elf64_Ehdr header;
        memcpy(&header, head, sizeof header);
        verdict = judge_elf((int)file, &header, path);
    }
    if (file >= 0 && path[0])
        raw_syscall(SYS_close, file);
    return verdict.reason || head[0] == '#' ? verdict : judge_privileges(directory, path);
}

bool inspect_is_runnable(int directory, const char *path)
{
    return !path[0] || raw_syscall(SYS_faccessat, directory, path, X_OK) == 0;
}

void inspect_word_warning(const char *path, const char *reason, char *text, size_t size)
{
    text_join(text, size, "'", path[0] ? path : "a program started by its descriptor",
              "' runs without far memory: ", reason);
}

enum program_kind inspect_program(int directory, const char *path, char *text, size_t size)
{
    char interpreter[HEAD_BYTES];
    /* What cannot be started at all gets the error of that, and no warning. */
    for (int depth = 0; depth < MOST_INTERPRETERS && inspect_is_runnable(directory, path);
         depth++) {
        char head[HEAD_BYTES];
        struct verdict verdict = judge_file(directory, path, head);
        if (verdict.reason) {
            inspect_word_warning(path, verdict.reason, text, size);
            return verdict.kind;
        }
        if (head[0] != '#' || head[1] != '!')
            break;
        char *name = head + 2 + strspn(head + 2, " \t");
        name[strcspn(name, " \t\n")] = '\0';
        text_join(interpreter, sizeof interpreter, name);
        path = interpreter;
        directory = AT_FDCWD;
    }
    return PROGRAM_PAGED;
}

const char *inspect_search(const char *name, char found[PATH_MAX])
{
    if (strchr(name, '/'))
        return name;
    const char *list = text_find_variable(environ, "PATH");
    for (const char *entry = list ? list : "/bin:/usr/bin";; entry++) {
        size_t length = strcspn(entry, ":");
        size_t used = text_join(found, min_u64(length + 1, PATH_MAX), entry);
        text_join(found + used, PATH_MAX - used, used > 0 ? "/" : "", name);
        if (raw_syscall(SYS_access, found, X_OK) == 0)
            return found;
        entry += length;
        if (*entry == '\0')
            return NULL;
    }
}
