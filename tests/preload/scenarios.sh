#!/bin/bash
# usage: scenarios.sh PROGRAM [SCENARIO]...
# Runs a program's scenarios natively and then as jobs with a memory server.
# shellcheck source=compat.sh
source "$(dirname "$0")/compat.sh"

program=$PROGRAMS/$1
shift
# A loader and its flags, to run them on another glibc.
read -ra loader <<<"${SCENARIO_LOADER-}"

# Where the order of two calls cannot be told, the job may stop. It must not go on with wrong bytes.
expect_success_or_doubt() {
    local status=0
    run_job "$@" || status=$?
    ((status != 0)) || return 0
    ((status == 125)) || fail "status $status from: $*"
    expect_text job.log 'the order of their calls cannot be told'
}

run_scenario() {
    # Natively, the kernel refuses what those scenarios do.
    [[ $program == */overcommit ]] || SCENARIO_NATIVE=1 "${bounded[@]}" "${loader[@]}" "$program" "$1"
    start_server --log warn
    if [[ $1 == doubt_* ]]; then
        expect_success_or_doubt "${loader[@]}" "$program" "$1"
    elif [[ $1 == *_a_stopped_one ]]; then
        # Its pages overdraw the budget, which may be reported.
        run_job "${loader[@]}" "$program" "$1"
    else
        expect_quiet_paging "${loader[@]}" "$program" "$1"
    fi
    [[ $program != */scans ]] || expect_stats stats.json '.pages_reused > 0'
}

mapfile -t scenarios < <("$program" --list)
((${#scenarios[@]})) || fail "$program has no scenarios"
for scenario in "${scenarios[@]}"; do
    eval "test_$scenario() { run_scenario $scenario; }"
done
run_tests "${@/#/test_}"
