#include "attach/inspect.h"

#include "attach/text.h"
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
    MOST_INTERPRETERS = 4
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

static const char *judge_elf(int file, const Elf64_Ehdr *header, const char *path)
{
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != EM_X86_64)
        return "it is not an x86-64 program";

    char loader[HEAD_BYTES] = "";
    for (size_t i = 0; i < header->e_phnum; i++) {
        Elf64_Phdr segment = {0};
        raw_syscall(SYS_pread64, file, &segment, sizeof segment,
                    header->e_phoff + i * header->e_phentsize);
        if (segment.p_type == PT_INTERP)
            read_at(file, loader, sizeof loader, segment.p_offset);
        if (segment.p_type == PT_NOTE && has_go_note(file, &segment))
            return "it is a Go program, whose runtime takes its memory straight from the kernel";
    }
    if (strstr(loader, "ld-musl"))
        return "it uses musl, and the shim is built for glibc";
    bool is_loader = strstr(path, "ld-linux") || strstr(path, "/ld.so");
    return loader[0] || is_loader ? NULL : "it is statically linked, so LD_PRELOAD has no effect";
}

static const char *judge_privileges(int directory, const char *path)
{
    struct stat status = {0};
    raw_syscall(SYS_newfstatat, directory, path, &status, AT_EMPTY_PATH);
    uid_t user = (uid_t)raw_syscall(SYS_getuid);
    if ((status.st_mode & S_ISUID) && status.st_uid != user)
        return "it is setuid, so the loader ignores LD_PRELOAD";
    if ((status.st_mode & S_ISGID) && status.st_gid != (gid_t)raw_syscall(SYS_getgid))
        return "it is setgid, so the loader ignores LD_PRELOAD";
    if (user != 0 && directory == AT_FDCWD &&
        raw_syscall(SYS_getxattr, path, "security.capability", NULL, 0) > 0)
        return "it has file capabilities, so the loader ignores LD_PRELOAD";
    return NULL;
}

/* Returns why it cannot be paged, or NULL. For a script, `head` receives its first bytes. */
static const char *judge_file(int directory, const char *path, char head[HEAD_BYTES])
{
    head[0] = '\0';
    long file = path[0]
                    ? raw_syscall(SYS_openat, directory, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
                    : directory;
    const char *reason = NULL;
    if (file >= 0 && read_at((int)file, head, HEAD_BYTES, 0) &&
        memcmp(head, ELFMAG, SELFMAG) == 0) {
        Elf64_Ehdr header;
        memcpy(&header, head, sizeof header);
        reason = judge_elf((int)file, &header, path);
    }
    if (file >= 0 && path[0])
        raw_syscall(SYS_close, file);
    return reason || head[0] == '#' ? reason : judge_privileges(directory, path);
}

bool inspect_program(int directory, const char *path, char *text, size_t size)
{
    char interpreter[HEAD_BYTES];
    for (int depth = 0; depth < MOST_INTERPRETERS; depth++) {
        char head[HEAD_BYTES];
        /* What cannot be started at all gets the error of that, and no warning. */
        if (path[0] && raw_syscall(SYS_faccessat, directory, path, X_OK) != 0)
            return false;
        const char *reason = judge_file(directory, path, head);
        if (reason) {
            text_join(text, size, "'", path[0] ? path : "a program started by its descriptor",
                      "' runs without far memory: ", reason);
            return true;
        }
        if (head[0] != '#' || head[1] != '!')
            break;
        char *name = head + 2 + strspn(head + 2, " \t");
        name[strcspn(name, " \t\n")] = '\0';
        text_join(interpreter, sizeof interpreter, name);
        path = interpreter;
        directory = AT_FDCWD;
    }
    return false;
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
