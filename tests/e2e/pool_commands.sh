#!/bin/bash
# `farpage pool status` and `farpage pool drain`, against real servers and stand-ins for jobs.
# shellcheck source=job.sh
source "$(dirname "$0")/job.sh"

# usage: start_stand_in STANCE
# Sets STAND_IN_PID.
start_stand_in() {
    local output
    output=$(mktemp stand-in.XXXXXX)
    "$BUILD_DIR/tests/libfarpage/net/stand-in-job" "tcp://$SERVER" "$1" >"$output" 2>&1 &
    STAND_IN_PID=$!
    end_with_test $STAND_IN_PID
    await "the stand-in job" grep -q ready "$output"
}

# usage: server_is JQ_CONDITION
server_is() {
    farpage pool status --server-timeout 60s --json "$SERVER" >status.json
    jq --exit-status ".servers[0] | $1" status.json >/dev/null
}

expect_server() {
    server_is "$1" || fail "$1 does not hold of $(cat status.json)"
}

test_status_shows_room_and_jobs() {
    start_server --capacity 64M
    local idle=$SERVER
    start_server --capacity 32M
    start_stand_in leaves
    start_stand_in leaves
    kill -KILL "$STAND_IN_PID"
    await "the job to be lost" server_is '.lost_jobs == 1'
    expect_server ".address == \"$SERVER\" and .health == \"up\" and .jobs == 1 and
        .capacity_bytes == 32 * $MIB and .lent_bytes == 16 * $MIB and .free_bytes == 16 * $MIB"

    run_job 0 farpage pool status --server-timeout 60s "$idle" "$SERVER"
    expect_silence
    expect_text job.out '^SERVER +CAPACITY +LENT +FREE +JOBS +LOST +HEALTH$'
    expect_text job.out "^$idle +64 MiB +0 B +64 MiB +0 +0 +up$"
    expect_text job.out "^$SERVER +32 MiB +16 MiB +16 MiB +1 +1 +up$"

    local table
    table=$(<job.out)
    printf '# The pool\r\n%s\r\n\r\nrdma://%s\r\n' "$idle" "$SERVER" >pool
    run_job 0 farpage pool status --server-timeout 60s --servers @pool
    expect_output "$table"
    run_job 0 env FARPAGE_SERVERS="tcp://$idle, $SERVER" farpage pool status --server-timeout 60s
    expect_output "$table"
    run_job 0 farpage pool status --server-timeout 60s --servers @<(cat pool pool)
    expect_output "$table"
    run_job 0 farpage pool status --server-timeout 60s @- <<<"$idle,$SERVER"
    expect_output "$table"
}

test_status_names_dead_and_frozen_servers() {
    start_server
    local frozen=$SERVER
    freeze "$SERVER_PID"
    start_server
    stop_server
    run_job 1 farpage pool status "$frozen" "$SERVER"
    expect_text job.out "^$frozen .* unreachable: .*has not answered for 2 s"
    expect_text job.out "^$SERVER .* unreachable: .*Connection refused"
    run_job 1 farpage pool status --json "$SERVER"
    expect_stats job.out '.servers[0] | .health == "unreachable" and (.error | test("refused"))'
    run_job 1 farpage pool drain "$SERVER"
    expect_one_line "cannot reach server $SERVER"
}

test_status_names_another_version() {
    need python3
    python3 -c '
import socket
listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
visitor, _ = listener.accept()
visitor.sendall(b"FARPAGE\n" + (99).to_bytes(4, "little"))
while visitor.recv(64):
    pass' >port &
    end_with_test $!
    await "the other release" test -s port
    run_job 1 farpage pool status --server-timeout 60s "127.0.0.1:$(<port)"
    expect_text job.out 'wrong version: .*protocol version 99'
}

test_a_drain_empties_the_server_until_it_is_cancelled() {
    start_server
    start_stand_in leaves
    run_job 0 farpage pool drain "$SERVER"
    expect_output "server $SERVER is empty, and safe to switch off"
    expect_server '.health == "drained" and .lent_bytes == 0 and .jobs == 1'
    run_job 0 farpage pool drain "$SERVER" --json
    expect_stats job.out ".ok and .address == \"$SERVER\" and .error == null"

    run_job 0 farpage pool drain --cancel "$SERVER"
    expect_output "server $SERVER lends again"
    run_job 0 farpage pool drain --cancel "$SERVER"
    expect_output "server $SERVER was not draining"
    start_stand_in leaves
    stop_server
}

# usage: check_refusal STANCE REASON
check_refusal() {
    start_server
    start_stand_in "$1"
    run_job 1 farpage pool drain --json "$SERVER"
    expect_text job.log \
        "job 127.0.0.1:[0-9]+ \(stand-in\) cannot leave, because .*$2.*the drain is cancelled"
    expect_stats job.out "(.ok | not) and (.error | test(\"$2\"))"
    expect_server ".health == \"up\" and .lent_bytes == 8 * $MIB"
}

test_a_drain_fails_when_a_job_cannot_leave() {
    check_refusal too-few-servers "too few other servers"
    check_refusal no-room "no room"
}

test_the_drain_of_a_signal_stays() {
    start_server
    start_stand_in no-room
    kill -TERM "$SERVER_PID"
    await "the warning" grep -q 'cannot leave' server.log
    run_job 1 farpage pool drain "$SERVER"
    expect_one_line "no room.*the drain goes on"
    run_job 1 farpage pool drain --cancel "$SERVER"
    expect_one_line "a signal is stopping it"
    expect_server '.health == "draining"'
    stop_server
}

start_drain_of_suspended_job() {
    start_server
    start_stand_in leaves
    freeze "$STAND_IN_PID"
    start_job farpage pool drain "$SERVER"
    await "the reason for the wait" grep -q 'holds 8 MiB .*suspended' job.log
    expect_text job.log "draining $SERVER: 8 MiB still lent to 1 job$"
}

test_a_drain_waits_for_a_suspended_job() {
    start_drain_of_suspended_job
    kill -CONT "$STAND_IN_PID"
    finish_job 0
    ! grep -E 'discarded|nothing back' job.log || fail "the job left in good order"
}

test_a_drain_outlasts_a_killed_job() {
    start_drain_of_suspended_job
    kill -KILL "$STAND_IN_PID"
    finish_job 0
    expect_text job.log 'holds 8 MiB and has hung up.*a second at most'
    expect_text job.log '\(stand-in\) has not come back: the 8 MiB that it held are discarded'
}

test_a_drain_with_no_job_waits_for_nothing() {
    start_server
    run_job 0 farpage pool drain "$SERVER"
    expect_silence
}

test_a_drain_names_a_job_that_answers_and_does_not_move() {
    start_server
    start_stand_in dawdles
    start_job farpage pool drain "$SERVER"
    await "the reason for the wait" grep -q 'holds 8 MiB and answers, but .*nothing back' job.log
    kill -TERM "$SERVER_PID"
    await "the limit of the wait" grep -q 'a signal is stopping .*--drain-timeout' job.log
    stop_server
    finish_job 1
}

test_a_drain_that_another_cancels_fails() {
    start_drain_of_suspended_job
    farpage pool drain --cancel "$SERVER"
    finish_job 1
    expect_text job.log "someone else has cancelled"
}

# usage: expect_bad_usage EXTENDED_REGEX ARGUMENT...
expect_bad_usage() {
    run_job 125 farpage pool "${@:2}"
    expect_one_line "$1"
}

test_help_and_bad_arguments() {
    run_job 0 farpage pool --help
    expect_text job.out '^  drain '
    run_job 0 farpage pool status --help
    expect_text job.out '--servers LIST'
    run_job 0 farpage pool drain --help
    expect_text job.out '--cancel'

    expect_bad_usage "'pool empty'" empty
    expect_bad_usage "FARPAGE_SERVERS" status
    expect_bad_usage "'--cancel'.*--help" status --cancel
    expect_bad_usage "no value after '--servers'" status --servers
    expect_bad_usage "'127.0.0.1:70000'.*65535" status 127.0.0.1:70000
    expect_bad_usage "'soon'.*duration" status --server-timeout soon
    expect_bad_usage "name one server" drain
}

test_the_command_loads_no_heavy_library() {
    ldd "$BUILD_DIR/farpage" >libraries
    ! grep -E 'libibverbs|librdmacm|libcrypto' libraries || fail "farpage run would start slowly"
}

run_tests "$@"
