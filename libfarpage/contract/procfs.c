#include "contract/procfs.h"

#include "base/text.h"
#include "base/units.h"
#include "contract/raw.h"

#include <dirent.h>
#include <stdalign.h>
#include <string.h>
#include <unistd.h>

#define LIST_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)
#define CLOCK_TICK (10 * MILLISECOND) /* USER_HZ is fixed on x86-64. */

enum {
    BUFFER_BYTES = 1024,
    /* As proc(5) numbers them. */
    FIELD_STATE = 3,
    FIELD_PARENT = 4,
    FIELD_FLAGS = 9,
    FIELD_USER_TIME = 14,
    FIELD_SYSTEM_TIME = 15,
    FIELD_THREADS = 20,
    FIELD_START_TIME = 22,
    FIELD_MAPPED_BYTES = 23,
    FIELD_CPU = 39,
    FIELD_ENVIRONMENT_START = 50,
    FIELD_ENVIRONMENT_END = 51,
    FIELD_WAIT_STATUS = 52,
};

/* strtoul() needs TLS. */
static uint64_t decimal(const char *at)
{
    uint64_t value = 0;
    while (*at >= '0' && *at <= '9')
        value = value * 10 + (uint64_t)(*at++ - '0');
    return value;
}

int procfs_open(int64_t pid)
{
    char path[32] = "";
    char *at = path + sizeof path - 1;
    for (; pid > 0; pid /= 10)
        *--at = (char)('0' + pid % 10);
    at -= strlen("/proc/");
    memcpy(at, "/proc/", sizeof "/proc/" - 1);
    return (int)raw_syscall(SYS_openat, AT_FDCWD, at, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

size_t procfs_read(int directory, const char *path, char *text, size_t size)
{
    long file = raw_syscall(SYS_openat, directory, path, O_RDONLY | O_CLOEXEC);
    size_t length = 0;
    for (long count; (count = raw_syscall(SYS_read, file, text + length, size - 1 - length)) > 0;)
        length += (size_t)count;
    raw_syscall(SYS_close, file);
    text[length] = '\0';
    return length;
}

char procfs_read_digit(const char *path)
{
    char text[2];
    procfs_read(AT_FDCWD, path, text, sizeof text);
    return text[0];
}

bool procfs_reread_stat(int file, struct procfs_stat *stat)
{
    char text[BUFFER_BYTES] = "";
    raw_syscall(SYS_pread64, file, text, sizeof text - 1, 0);
    const char *name = strchr(text, '(');
    const char *name_end = name ? strrchr(name, ')') : NULL;
    if (!name_end || name_end[1] != ' ')
        return false;

    uint64_t fields[FIELD_WAIT_STATUS + 1] = {0};
    const char *at = name_end + 1;
    for (size_t i = FIELD_STATE; at && i <= FIELD_WAIT_STATUS; i++, at = strchr(at + 1, ' '))
        fields[i] = decimal(at + 1);
    *stat = (struct procfs_stat){
        .id = {(pid_t)decimal(text), fields[FIELD_START_TIME]},
        .state = name_end[2],
        .parent = (pid_t)fields[FIELD_PARENT],
        .flags = fields[FIELD_FLAGS],
        .user_time = fields[FIELD_USER_TIME] * CLOCK_TICK,
        .system_time = fields[FIELD_SYSTEM_TIME] * CLOCK_TICK,
        .cpu = (int)(fields[FIELD_CPU] & INT32_MAX),
        .threads = fields[FIELD_THREADS],
        .mapped_bytes = fields[FIELD_MAPPED_BYTES],
        .environment_start = fields[FIELD_ENVIRONMENT_START],
        .environment_end = fields[FIELD_ENVIRONMENT_END],
        .wait_status = (int)fields[FIELD_WAIT_STATUS],
    };
    for (size_t i = 0; ++name < name_end && i + 1 < sizeof stat->name; i++)
        stat->name[i] = *name;
    return true;
}

bool procfs_read_stat(int directory, const char *path, struct procfs_stat *stat)
{
    long file = raw_syscall(SYS_openat, directory, path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    bool found = procfs_reread_stat((int)file, stat);
    raw_syscall(SYS_close, file);
    return found;
}

bool procfs_read_stat_of(int64_t pid, struct procfs_stat *stat)
{
    int process = pid > 0 ? procfs_open(pid) : -1;
    bool found = procfs_read_stat(process, "stat", stat);
    raw_syscall(SYS_close, process);
    return found;
}

static void visit_entry(long list, const char *name, procfs_visitor *visit, void *context)
{
    long opened = raw_syscall(SYS_openat, list, name, LIST_FLAGS);
    if (opened >= 0) {
        visit((int)opened, context);
        raw_syscall(SYS_close, opened);
    }
}

void procfs_each(int directory, const char *path, procfs_visitor *visit, void *context)
{
    long list = raw_syscall(SYS_openat, directory, path, LIST_FLAGS);
    alignas(struct dirent64) char entries[BUFFER_BYTES] = "";
    for (long length; (length = raw_syscall(SYS_getdents64, list, entries, sizeof entries)) > 0;) {
        const struct dirent64 *entry;
        for (long at = 0; at < length; at += entry->d_reclen) {
            entry = (const struct dirent64 *)(entries + at);
            if (decimal(entry->d_name))
                visit_entry(list, entry->d_name, visit, context);
        }
    }
    raw_syscall(SYS_close, list);
}

/*
 * Ids rise, but may lie below those of old processes. A child that is born while its parent is
 * visited is missing from what has been read, so after each visit the list is read on afresh.
 */
void procfs_each_process(procfs_visitor *visit, void *context)
{
    long list = raw_syscall(SYS_openat, AT_FDCWD, "/proc", LIST_FLAGS);
    alignas(struct dirent64) char entries[sizeof(struct dirent64)] = "";
    uint64_t visited = 0;
    int64_t position = 0;
    for (long length; (length = raw_syscall(SYS_getdents64, list, entries, sizeof entries)) > 0;) {
        const struct dirent64 *entry;
        for (long at = 0; at < length; at += entry->d_reclen, position = entry->d_off) {
            entry = (const struct dirent64 *)(entries + at);
            if (decimal(entry->d_name) > visited) {
                visited = decimal(entry->d_name);
                visit_entry(list, entry->d_name, visit, context);
                raw_syscall(SYS_lseek, list, position, SEEK_SET);
                break;
            }
        }
    }
    raw_syscall(SYS_close, list);
}

bool procfs_find(int directory, const char *path, char separator,
                 bool (*matches)(const char *record, const void *context), const void *context,
                 long *length)
{
    long file = raw_syscall(SYS_openat, directory, path, O_RDONLY | O_CLOEXEC);
    *length = file < 0 ? file : 0;
    char text[4 * BUFFER_BYTES] = "";
    char record[PROCFS_RECORD_BYTES];
    size_t used = 0;
    bool found = false;
    for (long count; !found && (count = raw_syscall(SYS_read, file, text, sizeof text)) > 0;) {
        *length += count;
        for (long i = 0; i < count && !found; i++) {
            if (text[i] == separator) {
                record[used] = '\0';
                found = matches(record, context);
                used = 0;
            } else if (used + 1 < sizeof record) {
                record[used++] = text[i];
            }
        }
    }
    raw_syscall(SYS_close, file);
    return found;
}

static bool starts_as(const char *line, const void *start)
{
    return starts_with(line, start);
}

bool procfs_has_line(int directory, const char *path, const char *start)
{
    return procfs_find(directory, path, '\n', starts_as, start, &(long){0});
}

bool procfs_has_seccomp_filter(void)
{
    return procfs_has_line(AT_FDCWD, "/proc/self/status", PROCFS_FILTERED);
}
