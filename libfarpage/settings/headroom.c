#include "settings/headroom.h"

#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NO_LIMIT UINT64_MAX

enum {
    NUMBER_BYTES = 32,
    TABLE_BYTES = 8192,
    MOUNT_ROOT_FIELD = 3,
};

/* What the two versions of cgroups call the same things. The lists end with NULL. */
struct dialect {
    const char *file_system;
    const char *limits[3];
    const char *usage;
    const char *caches[4];       /* Rows of memory.stat that the kernel can drop. */
    const char *inherited_limit; /* The row that shows limits above the mount, if any does. */
};

static const struct dialect cgroup_v1 = {
    .file_system = "cgroup",
    .limits = {"memory.limit_in_bytes"},
    .usage = "memory.usage_in_bytes",
    .caches = {"total_active_file", "total_inactive_file"},
    .inherited_limit = "hierarchical_memory_limit",
};

/* The row `file` would include shared memory, which cannot be dropped. */
static const struct dialect cgroup_v2 = {
    .file_system = "cgroup2",
    .limits = {"memory.max", "memory.high"},
    .usage = "memory.current",
    .caches = {"active_file", "inactive_file", "slab_reclaimable"},
};

/* One cgroup on the path. Its limits are read anew each time: they may change under a job. */
struct level {
    struct level *next;
    int directory;
    uint64_t inherited_limit;
};

struct headroom {
    int meminfo;
    const struct dialect *dialect;
    struct level *levels;
};

/* A file that is missing or unreadable reads as empty. */
static void read_text(int file, char *text, size_t capacity)
{
    ssize_t length = file < 0 ? 0 : pread(file, text, capacity - 1, 0);
    text[length < 0 ? 0 : length] = '\0';
}

static void read_level(const struct level *level, const char *name, char *text, size_t capacity)
{
    int file = openat(level->directory, name, O_RDONLY | O_CLOEXEC);
    read_text(file, text, capacity);
    if (file >= 0)
        close(file);
}

static uint64_t number_or(const char *text, uint64_t otherwise)
{
    char *end = NULL;
    uint64_t number = strtoull(text, &end, 10);
    return end == text ? otherwise : number;
}

static uint64_t read_number(const struct level *level, const char *name, uint64_t otherwise)
{
    char text[NUMBER_BYTES];
    read_level(level, name, text, sizeof text);
    return number_or(text, otherwise);
}

static uint64_t find_row(const char *table, const char *name, uint64_t otherwise)
{
    size_t length = strlen(name);
    for (const char *at = strstr(table, name); at; at = strstr(at + length, name)) {
        if ((at == table || at[-1] == '\n') && at[length] == ' ')
            return number_or(at + length, otherwise);
    }
    return otherwise;
}

static bool names_memory(char *comma_separated)
{
    while (comma_separated) {
        if (strcmp(strsep(&comma_separated, ","), "memory") == 0)
            return true;
    }
    return false;
}

static FILE *open_own(const char *root, const char *name)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/proc/self/%s", root, name);
    return fopen(path, "re");
}

/* Where both versions are mounted, the memory controller is v1's if v1 lists it. */
static const struct dialect *find_cgroup(const char *root, char cgroup[PATH_MAX])
{
    FILE *file = open_own(root, "cgroup");
    if (!file)
        return NULL;
    const struct dialect *dialect = NULL;
    char *line = NULL;
    size_t capacity = 0;
    while (dialect != &cgroup_v1 && getline(&line, &capacity, file) > 0) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":");
        if (!rest || (*controllers && !names_memory(controllers)))
            continue;
        dialect = *controllers ? &cgroup_v1 : &cgroup_v2;
        snprintf(cgroup, PATH_MAX, "%s", strsep(&rest, "\n"));
    }
    free(line);
    fclose(file);
    return dialect;
}

/* mountinfo writes a space as \040, and a backslash, which systemd's names have, as \134. */
static char *unescape(char *text)
{
    char *to = text;
    for (const char *from = text; *from; to++) {
        if (*from == '\\' && strspn(from + 1, "01234567") >= 3) {
            *to = (char)((from[1] - '0') * 64 + (from[2] - '0') * 8 + (from[3] - '0'));
            from += 4;
        } else {
            *to = *from++;
        }
    }
    *to = '\0';
    return text;
}

/* Returns the mount point if the line mounts `*cgroup` or a parent, and cuts that parent off. */
static const char *match_mount(char *line, const struct dialect *dialect, const char **cgroup)
{
    char *tail = strstr(line, " - ");
    if (!tail)
        return NULL;
    tail += strlen(" - ");
    const char *file_system = strsep(&tail, " ");
    strsep(&tail, " ");
    if (strcmp(file_system, dialect->file_system) != 0 ||
        (dialect == &cgroup_v1 && !names_memory(strsep(&tail, "\n"))))
        return NULL;

    for (int field = 0; field < MOUNT_ROOT_FIELD; field++)
        strsep(&line, " ");
    char *mounted = strsep(&line, " ");
    char *mount_point = strsep(&line, " ");
    if (!mount_point)
        return NULL;
    size_t length = strcmp(mounted, "/") == 0 ? 0 : strlen(unescape(mounted));
    if (strncmp(*cgroup, mounted, length) != 0 || ((*cgroup)[length] && (*cgroup)[length] != '/'))
        return NULL;
    *cgroup += length;
    return unescape(mount_point);
}

/* Returns the length of the mount's part of `directory`, or 0 if the cgroup is not in view. */
static size_t find_directory(const char *root, const struct dialect *dialect, const char *cgroup,
                             char directory[PATH_MAX])
{
    FILE *file = open_own(root, "mountinfo");
    if (!file)
        return 0;
    size_t mount_length = 0;
    char *line = NULL;
    size_t capacity = 0;
    /* The last match wins, since a mount hides earlier ones at the same place. */
    while (getline(&line, &capacity, file) > 0) {
        const char *below = cgroup;
        const char *mount_point = match_mount(line, dialect, &below);
        if (!mount_point)
            continue;
        snprintf(directory, PATH_MAX, "%s%s%s", root, mount_point,
                 strcmp(below, "/") == 0 ? "" : below);
        mount_length = strlen(root) + strlen(mount_point);
    }
    free(line);
    fclose(file);
    return mount_length;
}

static int add_level(struct headroom *headroom, const char *directory, bool is_top)
{
    struct level *level = malloc(sizeof *level);
    if (!level)
        return -ENOMEM;
    *level = (struct level){
        .next = headroom->levels,
        .directory = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC),
        .inherited_limit = NO_LIMIT,
    };
    if (level->directory < 0) {
        free(level);
        return 0;
    }
    headroom->levels = level;

    if (is_top && headroom->dialect->inherited_limit) {
        char table[TABLE_BYTES];
        read_level(level, "memory.stat", table, sizeof table);
        uint64_t limit = find_row(table, headroom->dialect->inherited_limit, NO_LIMIT);
        if (limit < read_number(level, headroom->dialect->limits[0], NO_LIMIT))
            level->inherited_limit = limit;
    }
    return 0;
}

static int add_levels(struct headroom *headroom, const char *root)
{
    char cgroup[PATH_MAX];
    char directory[PATH_MAX];
    headroom->dialect = find_cgroup(root, cgroup);
    size_t top = headroom->dialect ? find_directory(root, headroom->dialect, cgroup, directory) : 0;
    if (top == 0)
        return 0;
    for (;;) {
        bool is_top = strlen(directory) <= top;
        int status = add_level(headroom, directory, is_top);
        if (status < 0 || is_top)
            return status;
        *strrchr(directory, '/') = '\0';
    }
}

int headroom_open(const char *root, struct headroom **headroom)
{
    struct headroom *opened = calloc(1, sizeof *opened);
    if (!opened)
        return -ENOMEM;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/proc/meminfo", root);
    opened->meminfo = open(path, O_RDONLY | O_CLOEXEC);
    int status = opened->meminfo < 0 ? -errno : add_levels(opened, root);
    if (status < 0) {
        headroom_close(opened);
        return status;
    }
    *headroom = opened;
    return 0;
}

static uint64_t read_limit(const struct level *level, const struct dialect *dialect)
{
    uint64_t limit = level->inherited_limit;
    for (const char *const *name = dialect->limits; *name; name++)
        limit = min_u64(limit, read_number(level, *name, NO_LIMIT));
    return limit;
}

static uint64_t read_usage_without_caches(const struct level *level, const struct dialect *dialect)
{
    char table[TABLE_BYTES];
    read_level(level, "memory.stat", table, sizeof table);
    uint64_t usage = read_number(level, dialect->usage, 0);
    for (const char *const *name = dialect->caches; *name; name++)
        usage -= min_u64(usage, find_row(table, *name, 0));
    return usage;
}

struct headroom_sample headroom_measure(struct headroom *headroom)
{
    char meminfo[TABLE_BYTES];
    read_text(headroom->meminfo, meminfo, sizeof meminfo);
    uint64_t machine = find_row(meminfo, "MemTotal:", 0) * KIB;
    struct headroom_sample tightest = {machine, find_row(meminfo, "MemAvailable:", 0) * KIB};

    for (const struct level *level = headroom->levels; level; level = level->next) {
        /* memory.stat is the costly file, and a limit that cannot be reached does not need it. */
        uint64_t limit = read_limit(level, headroom->dialect);
        if (limit >= machine)
            continue;
        uint64_t left = limit - min_u64(limit, read_usage_without_caches(level, headroom->dialect));
        if (left < tightest.free)
            tightest = (struct headroom_sample){limit, left};
    }
    return tightest;
}

bool headroom_find_limit(const struct headroom *headroom, uint64_t limit, char path[PATH_MAX])
{
    for (const struct level *level = headroom->levels; level; level = level->next) {
        for (const char *const *name = headroom->dialect->limits; *name; name++) {
            char link[2 * NUMBER_BYTES];
            if (read_number(level, *name, NO_LIMIT) != limit)
                continue;
            snprintf(link, sizeof link, "/proc/self/fd/%d/%s", level->directory, *name);
            return realpath(link, path) != NULL;
        }
    }
    return false;
}

void headroom_close(struct headroom *headroom)
{
    if (!headroom)
        return;
    while (headroom->levels) {
        struct level *level = headroom->levels;
        headroom->levels = level->next;
        close(level->directory);
        free(level);
    }
    if (headroom->meminfo >= 0)
        close(headroom->meminfo);
    free(headroom);
}
