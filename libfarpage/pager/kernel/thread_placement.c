#include "pager/kernel/thread_placement.h"

#include "base/text.h"
#include "base/units.h"
#include "contract/maps_line.h"
#include "contract/procfs.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum {
    MODE_WEIGHTED_INTERLEAVE = 6, /* Since Linux 6.9. */
};

/* As in "0-2,5". Higher nodes than a mask holds are left out. */
static uint64_t parse_nodes(const char *text)
{
    uint64_t nodes = 0;
    for (char *end; isdigit((unsigned char)*text); text = end + (*end == ',')) {
        uint64_t first = strtoull(text, &end, 10);
        uint64_t last = *end == '-' ? strtoull(end + 1, &end, 10) : first;
        for (; first <= last && first < PLACEMENT_NODES; first++)
            nodes |= UINT64_C(1) << first;
    }
    return nodes;
}

struct placement thread_placement_parse(const char *numa_maps, int own_node)
{
    static const struct {
        const char *name;
        int32_t mode;
        bool takes_nearest;
    } modes[] = {
        {" bind", MPOL_BIND, true},
        {" prefer (many)", MPOL_PREFERRED_MANY, true},
        {" prefer", MPOL_PREFERRED, false},
        {" interleave", MPOL_INTERLEAVE, false},
        {" weighted interleave", MODE_WEIGHTED_INTERLEAVE, false},
    };
    uint64_t own = own_node >= 0 && own_node < PLACEMENT_NODES ? UINT64_C(1) << own_node : 0;
    struct placement local = {own, own ? MPOL_PREFERRED : MPOL_DEFAULT};
    const char *policy = numa_maps + strcspn(numa_maps, " \n");
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        if (!starts_with(policy, modes[i].name))
            continue;
        /* Flags may come between, as in "bind=static:1". */
        const char *list = policy + strlen(modes[i].name);
        list += strcspn(list, ": \n");
        uint64_t nodes = *list == ':' ? parse_nodes(list + 1) : 0;
        /* The kernel would take the one nearest to the handler. */
        bool has_choice = modes[i].takes_nearest && (nodes & own) && nodes != own;
        return nodes == 0 || has_choice ? local : (struct placement){nodes, modes[i].mode};
    }
    return local;
}

/*
 * The kernel walks each mapping that is read about. The first is mostly the program's text, but
 * may be a heap, with a policy of its own. The pager's policy, as it was inherited, then stands in.
 */
struct placement thread_placement_read(pid_t process, pid_t thread, int own_node)
{
    char text[96];
    struct maps_line first = {.is_anonymous = true};
    procfs_read(AT_FDCWD, SHORT_TEXT("/proc/%d/task/%d/maps", process, thread), text, sizeof text);
    text[strcspn(text, "\n")] = '\0';
    maps_line_parse(text, &first);
    procfs_read(AT_FDCWD,
                first.is_anonymous ? "/proc/self/numa_maps"
                                   : SHORT_TEXT("/proc/%d/task/%d/numa_maps", process, thread),
                text, sizeof text);
    return thread_placement_parse(text, own_node);
}
