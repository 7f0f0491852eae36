#include "base/units.h"
#include "scratch.h"
#include "seeded.h"
#include "settings/headroom.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#define V2_MOUNT "30 24 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
#define V1_MOUNTS                                                       \
    "37 36 0:33 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu\n"       \
    "40 36 0:36 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n" \
    "46 36 0:42 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n"

/* All amounts here are in MiB. */
enum {
    MACHINE = 16384,
    AVAILABLE = 8192,
    UNLIMITED = 0,
};

static void lay_out_machine(void)
{
    scratch_enter();
    scratch_write("proc/meminfo", "MemTotal:       16777216 kB\n"
                                  "MemFree:            1024 kB\n"
                                  "MemAvailable:    8388608 kB\n");
}

TestSuite(headroom, .init = lay_out_machine, .fini = scratch_leave);

static void join(const char *cgroups, const char *mounts)
{
    scratch_write("proc/self/cgroup", cgroups);
    scratch_write("proc/self/mountinfo", mounts);
}

static void write_file(const char *cgroup, const char *name, const char *text)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "sys/fs/cgroup%s/%s", cgroup, name);
    scratch_write(path, text);
}

static void write_amount(const char *cgroup, const char *name, uint64_t amount)
{
    char text[32];
    snprintf(text, sizeof text, "%" PRIu64 "\n", amount * MIB);
    write_file(cgroup, name, text);
}

static void write_v2(const char *cgroup, uint64_t limit, uint64_t usage)
{
    write_file(cgroup, "memory.high", "max\n");
    write_file(cgroup, "memory.max", "max\n");
    if (limit != UNLIMITED)
        write_amount(cgroup, "memory.max", limit);
    write_amount(cgroup, "memory.current", usage);
}

static void write_v1(const char *cgroup, uint64_t limit, uint64_t usage)
{
    write_file(cgroup, "memory.limit_in_bytes", "9223372036854771712\n");
    if (limit != UNLIMITED)
        write_amount(cgroup, "memory.limit_in_bytes", limit);
    write_amount(cgroup, "memory.usage_in_bytes", usage);
}

static void expect_sample(struct headroom *headroom, uint64_t limit, uint64_t left)
{
    struct headroom_sample sample = headroom_measure(headroom);
    cr_expect(sample.limit == limit * MIB && sample.free == left * MIB,
              "%" PRIu64 " of %" PRIu64 " free, not %" PRIu64 " of %" PRIu64, sample.free / MIB,
              sample.limit / MIB, left, limit);
}

static void expect_headroom(uint64_t limit, uint64_t left)
{
    struct headroom *headroom = NULL;
    cr_assert_eq(headroom_open(".", &headroom), 0);
    expect_sample(headroom, limit, left);
    headroom_close(headroom);
}

Test(headroom, is_the_machines_where_no_cgroup_is_in_view)
{
    expect_headroom(MACHINE, AVAILABLE);
    join("0::/job\n", "");
    expect_headroom(MACHINE, AVAILABLE);
    join("0::/job\n", V2_MOUNT);
    expect_headroom(MACHINE, AVAILABLE);
}

Test(headroom, needs_meminfo)
{
    struct headroom *headroom = NULL;
    cr_expect_eq(headroom_open("missing", &headroom), -ENOENT);
}

Test(headroom, is_the_machines_when_that_has_less_left_than_the_cgroup)
{
    join("0::/job\n", V2_MOUNT);
    write_v2("/job", 12000, 100);
    expect_headroom(MACHINE, AVAILABLE);
}

Test(headroom, heeds_memory_high_even_once_it_is_exceeded)
{
    join("0::/job\n", V2_MOUNT);
    write_v2("/job", 1000, 100);
    write_amount("/job", "memory.high", 600);
    expect_headroom(600, 500);
    write_amount("/job", "memory.current", 700);
    expect_headroom(600, 0);
}

Test(headroom, counts_file_cache_as_free_but_not_shared_memory)
{
    join("0::/job\n", V2_MOUNT);
    write_v2("/job", 100, 100);
    write_file("/job", "memory.stat",
               "anon 1048576\nfile 99614720\nshmem 68157440\ninactive_file 20971520\n"
               "active_file 10485760\nslab_reclaimable 1048576\nslab_unreclaimable 3145728\n");
    expect_headroom(100, 31);
}

Test(headroom, finds_a_v1_limit_on_a_parent_beside_an_empty_v2)
{
    join("5:cpu:/other\n4:memory:/slurm/job/step\n0::/\n", V1_MOUNTS);
    write_v1("/memory", UNLIMITED, 5000);
    write_v1("/memory/slurm/job", 100, 90);
    write_v1("/memory/slurm/job/step", UNLIMITED, 10);
    write_file("/memory/slurm/job", "memory.stat",
               "active_file 0\ntotal_inactive_file 20971520\ntotal_active_file 10485760\n");
    expect_headroom(100, 40);
}

Test(headroom, sees_the_limit_at_the_root_of_a_cgroup_namespace)
{
    join("0::/\n", V2_MOUNT);
    write_v2("", 512, 12);
    expect_headroom(512, 500);
}

Test(headroom, follows_a_mount_of_part_of_the_hierarchy)
{
    join(
        "4:hugetlb,memory:/a\\x2db c/job\n",
        "39 36 0:36 /a /elsewhere rw - cgroup cgroup rw,hugetlb,memory\n"
        "40 36 0:36 /a\\134x2db\\040c /sys/fs/cgroup/m\\040m rw - cgroup none rw,hugetlb,memory\n");
    write_v1("/m m", UNLIMITED, 50);
    write_v1("/m m/job", 300, 50);
    expect_headroom(300, 250);
}

Test(headroom, sees_a_v1_limit_above_the_mount)
{
    join("4:memory:/\n", V1_MOUNTS);
    write_v1("/memory", UNLIMITED, 10);
    write_file("/memory", "memory.stat", "hierarchical_memory_limit 104857600\n");
    expect_headroom(100, 90);
}

Test(headroom, follows_the_level_with_the_least_left_as_limits_and_usage_change)
{
    const char *path[] = {"/a", "/a/b", "/a/b/c"};
    join("0::/a/b/c\n", V2_MOUNT);
    write_v2("/a/b/c", UNLIMITED, 0);
    write_v2("/a/sibling", 1, 1);
    struct headroom *headroom = NULL;
    cr_assert_eq(headroom_open(".", &headroom), 0);

    struct seeded seeded = {{6}};
    for (int round = 0; round < PROPERTY_ROUNDS / 20; round++) {
        struct headroom_sample tightest = {MACHINE, AVAILABLE};
        for (size_t level = 0; level < COUNT_OF(path); level++) {
            /* No two levels leave the same amount, so there is one right answer. */
            uint64_t left = 1 + level + COUNT_OF(path) * seeded_below(&seeded, 1000);
            uint64_t usage = seeded_below(&seeded, 4000);
            uint64_t limit = seeded_below(&seeded, 2) ? usage + left : UNLIMITED;
            write_v2(path[level], limit, usage);
            if (limit != UNLIMITED && left < tightest.free)
                tightest = (struct headroom_sample){limit, left};
        }
        expect_sample(headroom, tightest.limit, tightest.free);
    }
    headroom_close(headroom);
}

Test(headroom, reads_this_machine)
{
    struct headroom *headroom = NULL;
    cr_assert_eq(headroom_open("", &headroom), 0);
    struct headroom_sample sample = headroom_measure(headroom);
    cr_expect(sample.free > 0 && sample.free <= sample.limit);
    headroom_close(headroom);
}
