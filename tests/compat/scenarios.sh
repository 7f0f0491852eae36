#!/bin/bash
# usage: scenarios.sh PROGRAM [SCENARIO]...
# Runs a program's scenarios natively and then as jobs with a memory server.
# shellcheck source=compat.sh
source "$(dirname "$0")/compat.sh"

program=$PROGRAMS/$1
shift
# A loader and its flags, to run them on another glibc.
read -ra loader <<<"${SCENARIO_LOADER-}"

run_scenario() {
    # Natively, the kernel refuses what those scenarios do.
    [[ $program == */overcommit ]] || SCENARIO_NATIVE=1 "${bounded[@]}" "${loader[@]}" "$program" "$1"
    start_server --log warn
    expect_quiet_paging "${loader[@]}" "$program" "$1"
}

mapfile -t scenarios < <("$program" --list)
((${#scenarios[@]})) || fail "$program has no scenarios"
for scenario in "${scenarios[@]}"; do
    eval "test_$scenario() { run_scenario $scenario; }"
done
run_tests "${@/#/test_}"
