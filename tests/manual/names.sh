#!/bin/bash
# Every name in published-names.txt still works, or is under "Removed" in the changelog.
# shellcheck source=../harness/harness.sh
source "$(dirname "$0")/../harness/harness.sh"
# shellcheck source=pages.sh
source "$(dirname "$0")/pages.sh"

readonly NAMES=$CHECKOUT/tests/manual/published-names.txt

was_removed() {
    local removed
    removed=$(awk '/^#/ { inside = $0 == "### Removed" } inside' "$CHECKOUT/CHANGELOG.md")
    [[ $removed == *"\`$1\`"* ]]
}

# usage: expect_kept KIND CHECK
# CHECK gets a name and its owner. It must refuse one that is made up, or it would prove nothing.
expect_kept() {
    local kind owner names name made_up lines=0 lost=()
    while IFS=: read -r -u 3 kind owner names; do
        [[ $kind == "$1" ]] || continue
        lines=$((lines + 1))
        read -ra names <<<"$names"
        read -ra owner <<<"$owner"
        [[ ${owner[*]} != 'farpage top' ]] || has_feature top || continue
        made_up=${names[0]}_X
        ! "$2" "$made_up" "${owner[@]}" || fail "${owner[*]} seems to know $made_up"
        for name in "${names[@]}"; do
            "$2" "$name" "${owner[@]}" || was_removed "$name" || lost+=("$name of ${owner[*]};")
        done
    done 3<"$NAMES"
    ((lines > 0)) || fail "no names of the kind $1"
    ((${#lost[@]} == 0)) || fail "gone, and not in the changelog: ${lost[*]}"
}

# A flag may take the first bad one as its value. The second keeps the command from running.
takes_flag() {
    local said
    said=$("${@:2}" "$1" --bad --bad 2>&1) || true
    [[ $said != *unknown*"'$1'"* ]]
}

test_flags() {
    expect_kept flag takes_flag
}

script_offers() {
    local help
    help=$("$CHECKOUT/$2" --help 2>&1) && grep -qwF -- "$1" <<<"$help"
}

test_the_flags_of_scripts() {
    expect_kept script script_offers
}

# An empty variable counts as unset, but an unknown one still gets its warning.
knows_variable() {
    local said command=(farpage run true)
    # A captive server ends with its stdin.
    [[ $2 == job ]] || command=(farpage-memserver --captive --listen 127.0.0.1:0 --capacity 4M)
    said=$(env "$1=" "${command[@]}" 2>&1 <key) || fail "${command[*]} failed: $said"
    [[ $said != *"$1"* ]]
}

test_variables() {
    farpage keygen key >/dev/null
    expect_kept variable knows_variable
}

is_listed() {
    grep -qxF -- "$1" "$2.names"
}

test_functions() {
    nm --dynamic --defined-only --just-symbols "$BUILD_DIR/libfarpage.so" | sed 's/@.*//' >library.names
    expect_kept function is_listed
}

list_keys() {
    jq --raw-output '.. | objects | keys[]' >"$1.names"
}

test_statistics_keys() {
    need curl
    need_feature metrics
    need_feature top
    start_server --metrics-listen 127.0.0.1:0
    export FARPAGE_SERVERS=$SERVER
    # shellcheck disable=SC2016 # The job's shell expands these.
    METRICS=$(sed -n 's/^metrics on //p' server.??????) \
        farpage run -m 16M --stats stats.json --record job.rec -- sh -ec '
            head -c 32M /dev/urandom | dd bs=32M iflag=fullblock of=/dev/null status=none
            farpage top --json --interval 100ms >top.json
            curl --silent --fail --noproxy "*" "http://$METRICS/metrics" >metrics.txt'
    list_keys stats <stats.json
    list_keys top <top.json
    farpage report --json job.rec | list_keys report
    farpage pool status --json | list_keys pool
    farpage doctor --json | list_keys doctor
    sed -n 's/^# TYPE farpage_memserver_\([a-z_]*\) .*/\1/p' metrics.txt >metrics.names
    expect_kept key is_listed
}

heap_knows() {
    "$BUILD_DIR/tests/manual/heap-statistic" "$1"
}

test_the_statistics_of_a_heap() {
    expect_kept heap heap_knows
}

run_tests "$@"
