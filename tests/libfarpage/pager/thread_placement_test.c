#include "pager/kernel/thread_placement.h"

#include "base/units.h"

#include <criterion/criterion.h>

Test(thread_placement, is_where_the_threads_own_touch_would_put_a_page)
{
    static const struct {
        const char *text;
        struct placement on_node_1;
    } cases[] = {
        {"400000 default file=/a:0 N0=1\n", {0x2, MPOL_PREFERRED}},
        {"400000 local file=/a\n401000 bind:0\n", {0x2, MPOL_PREFERRED}},
        {"", {0x2, MPOL_PREFERRED}},
        {"400000 prefer:3 file=/a\n", {0x8, MPOL_PREFERRED}},
        {"400000 prefer (many):2-3 file=/a\n", {0xc, MPOL_PREFERRED_MANY}},
        {"400000 bind:1 file=/a\n", {0x2, MPOL_BIND}},
        {"400000 bind=static|balancing:0,2 file=/a\n", {0x5, MPOL_BIND}},
        {"400000 bind:0-1 file=/a\n", {0x2, MPOL_PREFERRED}},
        {"400000 interleave:0-2,5,63-70 file=/a\n", {0x8000000000000027, MPOL_INTERLEAVE}},
        {"400000 bind:64 file=/a\n", {0x2, MPOL_PREFERRED}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct placement found = thread_placement_parse(cases[i].text, 1);
        cr_expect_eq(found.nodes, cases[i].on_node_1.nodes, "%s", cases[i].text);
        cr_expect_eq(found.mode, cases[i].on_node_1.mode, "%s", cases[i].text);
    }
}
