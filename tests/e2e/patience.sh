#!/bin/bash
# What takes the default timeouts to show.
# shellcheck source=job.sh
source "$(dirname "$0")/job.sh"

test_a_killed_server_ends_the_job_after_30_seconds() {
    start_server --capacity 1G
    start_job farpage run -m 16M --servers "$SERVER" -- ballast 48 write pause:written check
    await_pause written
    kill -KILL "$SERVER_PID"
    expect_end_within 35 written
    expect_text job.log "lost the connection to server $SERVER"
}

test_a_server_that_never_came_up_does_not_prolong_that() {
    start_server --capacity 1G
    local dead=$SERVER
    stop_server
    start_server --capacity 1G
    start_job farpage run -m 16M --servers "$dead,$SERVER" --spill-dir none -- \
        ballast 48 pause:ready write
    await_pause ready
    kill -KILL "$SERVER_PID"
    expect_end_within 35 ready
}

run_tests "$@"
