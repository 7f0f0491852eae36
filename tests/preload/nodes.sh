#!/bin/bash
# Runs inside scripts/guest --nodes 2.
# shellcheck source=compat.sh
source "$(dirname "$0")/compat.sh"

test_first_touch() {
    expect_quiet_paging "$PROGRAMS/nodes" pages_come_to_the_thread_that_touches_them
    # The pager takes back a run that the agent has not installed within 20 ms.
    jq --exit-status '.pages_reused > 0' stats.json >/dev/null ||
        skip "the guest was too slow to reuse a page, so only new pages were seen to be placed"
}

test_policy_of_a_thread() {
    expect_quiet_paging "$PROGRAMS/nodes" pages_follow_the_threads_policy
}

test_policy_of_a_mapping() {
    expect_quiet_paging "$PROGRAMS/nodes" pages_follow_the_mappings_policy
}

run_tests "$@"
