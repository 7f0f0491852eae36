#!/bin/bash
# Under any limit that lets the program run, it is paged, or it runs unpaged and hears why.
# shellcheck disable=SC2016 # Other shells expand what is in single quotes.
# shellcheck source=members.sh
source "$(dirname "$0")/members.sh"

! is_sanitized || skip "a sanitizer needs more than these limits allow"
readonly BALLAST=(ballast 24 write check)
RUNS=0

# The limit on processes counts a user's threads and zombies, and does not bind root.
run_limited() {
    local user=()
    [[ $1 != --nproc* ]] || user=(setpriv --reuid $((100 * BASHPID + 100000 + RUNS++))
        --inh-caps +dac_override --ambient-caps +dac_override)
    run_job 0 "${user[@]}" prlimit "$@" "${BALLAST[@]}"
    expect_output $'write\ncheck'
}

# usage: both_ways CHECK LIMIT
both_ways() {
    echo "$2"
    run_limited "$2" "${LAUNCHED[@]}"
    "$1"
    run_limited "$2" "${PRELOADED[@]}"
    "$1"
}

is_paged() {
    expect_silence
    expect_paged stats.json
}

names_the_limit() {
    expect_one_line "'ballast' runs without far memory: the limit on .*ulimit $flag [0-9]+"
}

is_paged_or_names_the_limit() {
    if [[ -s job.log ]]; then names_the_limit; else is_paged; fi
}

test_the_stack() {
    both_ways is_paged --stack=$((1 << 40))
    both_ways is_paged --stack=$((48 << 10))
}

test_soft_limits_do_not_bind_the_pager() {
    both_ways is_paged --nofile=5:
    both_ways is_paged --as=$((40 * MIB)):
    both_ways is_paged --data=$((31 * MIB)):
    run_job 0 prlimit --nofile=5: "${LAUNCHED[@]}" bash -c 'ulimit -n'
    expect_output 5
}

test_address_space_and_data() {
    local flag=-v
    both_ways is_paged --as=$((64 * MIB))
    both_ways names_the_limit --as=$((30 * MIB))
    both_ways is_paged_or_names_the_limit --as=$((34 * MIB))
    flag=-d
    both_ways is_paged --data=$((56 * MIB))
    both_ways names_the_limit --data=$((26 * MIB))
}

test_a_budget_far_above_the_address_space() {
    local budget
    for budget in 1T ''; do
        run_job 0 env FARPAGE_LOCAL_MEMORY="$budget" prlimit --as=$((128 * MIB)) "${LAUNCHED[@]}" "${BALLAST[@]}"
        ! grep -v 'that is free' job.log || fail "it did not get a pager"
        expect_stats stats.json '.processes == 1'
    done
}

test_an_embedded_store_at_the_limit() {
    local limit
    export FARPAGE_SPILL_DIR=none
    for limit in --as --data; do
        run_job 0 prlimit $limit=$((80 * MIB)) "${LAUNCHED[@]}" \
            sh -c 'ballast 64 write pause:held check &
                until [ -e held.paused ]; do sleep 0.02; done
                ballast 64 write check && : >held.resume && wait $!'
        expect_one_line 'overdraws its budget.*ulimit -[vd]'
        expect_paged stats.json
    done
}

test_descriptors() {
    local flag=-n count
    start_server --capacity 1G
    export FARPAGE_SERVERS=$SERVER
    both_ways names_the_limit --nofile=4
    for count in {12..36..3}; do
        both_ways is_paged_or_names_the_limit --nofile="$count"
    done
    both_ways is_paged --nofile=64
}

test_processes() {
    local flag=-u count
    ((EUID == 0)) || skip "only root can become a user who has no other process"
    chmod 777 .
    both_ways names_the_limit --nproc=1
    for count in {2..17}; do
        both_ways is_paged_or_names_the_limit --nproc="$count"
    done
    both_ways is_paged --nproc=32
    both_ways is_paged --nproc=1:
}

test_an_unpaged_script_is_told_once() {
    run_job 0 prlimit --nofile=11 "${PRELOADED[@]}" sh -c '/bin/true; /bin/true'
    expect_one_line 'ulimit -n 11'
}

test_a_bad_setting_is_still_refused() {
    run_job 125 prlimit --nofile=14 farpage run -m lots -- true
    expect_one_line "'lots'"
}

run_tests "$@"
