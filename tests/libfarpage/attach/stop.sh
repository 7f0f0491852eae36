#!/bin/bash
# When farpage stops a job, no member lives to act on another's exit, and nobody else is touched.
# shellcheck disable=SC2016 # Other shells expand what is in single quotes.
# shellcheck source=members.sh
source "$(dirname "$0")/members.sh"

export FARPAGE_MAX_FAR_MEMORY=8M FARPAGE_LOG=info
readonly KILLED=137 VICTIM='ballast 48 pause:ready write'

# usage: start_witnesses WITNESS... -- STARTER...
# Each WITNESS is a command that gets the victim's output and a name. The victim waits at `ready`.
start_witnesses() {
    local script="mkfifo pipe; $VICTIM >pipe &" count=0 i
    for (( ; $# > 0; count++)); do
        [[ $1 != -- ]] || break
        script+=" $1 witness$count <pipe &"
        shift
    done
    rm -f pipe
    start_job "${@:2}" bash -c "$script wait %1; touch script.saw"
    for ((i = 0; i < count; i++)); do
        await_pause "witness$i"
    done
    await_pause ready
}

# The job's log stays locked for as long as any member is left, frozen or not.
expect_unseen_end() {
    finish_job "$1"
    ! compgen -G '*.saw' || fail "a member went on: $(compgen -G "*.saw")"
}

start_every_kind() {
    start_witnesses 'witness plain' 'witness attached' 'witness main-exits' 'witness relay' \
        'static-witness plain' 'static-witness relay' 'setsid witness plain' \
        'env -i "$(command -v static-witness)" plain' -- "$@"
}

test_a_stop_under_the_launcher() {
    start_every_kind "${LAUNCHED[@]}"
    resume ready
    expect_unseen_end 125
    expect_text job.log 'max-far-memory of 8 MiB'
}

test_a_stop_under_a_bare_preload() {
    start_every_kind "${PRELOADED[@]}"
    resume ready
    expect_unseen_end $KILLED
    expect_text job.log 'max-far-memory of 8 MiB'
}

test_a_killed_pager_under_the_launcher() {
    start_every_kind "${LAUNCHED[@]}"
    kill -KILL "$(pager_pid)"
    expect_unseen_end 125
    (($(grep -c "pager has died" job.log) == 1)) || fail "not said once: $(<job.log)"
}

test_a_crashed_pager_under_a_bare_preload() {
    ! is_sanitized || skip "a sanitizer reports the crash"
    ulimit -c 0
    start_every_kind "${PRELOADED[@]}"
    kill -SEGV "$(pager_pid)"
    expect_unseen_end $KILLED
    expect_text job.log "pager has died"
}

test_an_attached_first_process_gives_125_and_sees_nothing() {
    local end
    for end in 'resume ready' 'kill -KILL "$(pager_pid)"'; do
        start_job "${PRELOADED[@]}" bash -c "exec witness attached first < <(exec $VICTIM)"
        await_pause first
        await_pause ready
        eval "$end"
        expect_unseen_end 125
    done
}

test_a_member_stops_the_job() {
    local script='filtered refuse prctl allocate filter fork | witness plain reader; touch script.saw'
    unset FARPAGE_MAX_FAR_MEMORY
    start_job "${LAUNCHED[@]}" sh -c "$script"
    expect_unseen_end 125
    expect_text job.log 'cannot follow a fork'
    start_job "${PRELOADED[@]}" sh -c "$script"
    expect_unseen_end $KILLED
    run_job 125 "${PRELOADED[@]}" filtered refuse prctl allocate filter fork
    expect_text job.log 'cannot follow a fork'
}

test_a_member_that_cannot_reach_the_pager_stops_the_job() {
    unset FARPAGE_MAX_FAR_MEMORY
    unshare --net true || skip "cannot make a network namespace"
    start_job "${LAUNCHED[@]}" sh -c 'filtered refuse prctl allocate isolate filter fork; touch script.saw'
    expect_unseen_end 125
    expect_text job.log 'cannot follow a fork'
}

test_a_member_that_is_not_dumpable() {
    local restricted=()
    ((EUID != 0)) || restricted=(setpriv --bounding-set "$TRACING" --inh-caps "$TRACING")
    start_witnesses 'witness hidden' -- "${restricted[@]}" "${LAUNCHED[@]}"
    resume ready
    expect_unseen_end 125
}

test_an_older_child_of_the_launcher_is_left_alone() {
    local restricted=()
    ((EUID != 0)) || restricted=(setpriv --bounding-set "$TRACING" --inh-caps "$TRACING")
    mkfifo pipe
    # Start times count in hundredths of a second.
    start_job "${restricted[@]}" bash -c 'witness hidden older <pipe & exec 3>pipe
        until [[ -s older.paused ]]; do sleep 0.02; done; sleep 0.02; exec "$@"' - \
        "${LAUNCHED[@]}" ballast 48 write
    finish_job 125
    [[ -e older.saw ]] || fail "it was killed"
}

test_the_first_process_of_a_container() {
    local container=(unshare --pid --fork --kill-child --mount-proc)
    "${container[@]}" true || skip "cannot make a pid namespace"
    start_job "${container[@]}" "${PRELOADED[@]}" sh -c 'ballast 48 write; : >script.saw'
    expect_unseen_end 125
}

test_a_nested_job_stops_with_the_outer_one() {
    start_witnesses 'farpage run -- witness plain' 'farpage run farpage run static-witness plain' \
        -- "${LAUNCHED[@]}"
    resume ready
    expect_unseen_end 125
}

test_the_outer_job_outlives_a_nested_one() {
    run_job 0 "${LAUNCHED[@]}" sh -c \
        'farpage run -- sh -c "ballast 48 write; touch inner.saw"; echo $?'
    expect_output 125
    [[ ! -e inner.saw ]] || fail "the inner job went on"
}

# The exit of a group's leader makes the kernel continue the stopped processes that it leaves.
test_members_in_process_groups_of_their_own() {
    start_witnesses 'set -m; sh -c '\''witness plain "$0"; touch "$0.saw"'\' -- "${LAUNCHED[@]}"
    resume ready
    expect_unseen_end 125
}

test_others_are_left_alone() {
    start_witnesses 'farpage outside witness plain' 'farpage outside witness hidden' -- "${LAUNCHED[@]}"
    # It names the job, but not as a member would.
    env "COPY=$(grep -z ^FARPAGE_INTERNAL_JOB= "/proc/$PROGRAM_PID/environ" | tr -d '\0')" \
        witness plain stranger <pipe &
    await_pause stranger
    resume ready
    finish_job 125
    wait $!
    [[ $(echo ./*.saw) == './stranger.saw ./witness0.saw ./witness1.saw' ]] || fail "went on: $(ls)"
}

run_tests "$@"
