# shellcheck shell=bash
# Sourced by every test that drives the real binaries. BUILD_DIR names the build directory.
#
# A test script defines functions named test_*, and ends with `run_tests "$@"`. Each runs in a
# subshell and an empty directory of its own. Arguments pick tests by name.
set -euo pipefail

BUILD_DIR=$(realpath "${BUILD_DIR:?set BUILD_DIR to the build directory}")
export PATH=$BUILD_DIR:$PATH
export SHIM=$BUILD_DIR/libfarpage-preload.so
unset MALLOC_PERTURB_ "${!FARPAGE_@}"
readonly SKIPPED=77

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# In a test the reason goes to a file, since its output may be redirected, or its status lost.
skip() {
    if [[ ${skip_reason-} ]]; then echo "$*" >"$skip_reason"; else echo "$*"; fi
    exit $SKIPPED
}

need() {
    command -v "$1" >/dev/null || skip "$1 is not installed"
}

# usage: has_feature top|metrics
# A build that lacks one names its option when it refuses.
has_feature() {
    local said command=(farpage top --help)
    [[ $1 == top ]] || command=(farpage-memserver --metrics-listen 127.0.0.1:0 --version)
    said=$("${command[@]}" 2>&1) || [[ $said != *"-D$1=enabled"* ]]
}

need_feature() {
    has_feature "$1" || skip "this build has no $1"
}

# Root can open the device without these. Each of them lets it read another process's page map.
readonly TRACING=-sys_ptrace,-perfmon,-sys_admin

# usage: run_tests_without_tracing "$@"
run_tests_without_tracing() {
    ((EUID != 0)) || [[ ${TRACING_DROPPED-} ]] ||
        TRACING_DROPPED=1 exec setpriv --bounding-set "$TRACING" --inh-caps "$TRACING" "$0" "$@"
    run_tests "$@"
}

# Sanitizers multiply the pager's own memory.
is_sanitized() {
    [[ $(ldd "$BUILD_DIR/farpage-pager") == *lib[at]san* ]]
}

# usage: await DESCRIPTION COMMAND...
await() {
    local tries
    for ((tries = 0; tries < 3000; tries++)); do
        "${@:2}" && return
        sleep 0.02
    done
    fail "waited in vain for $1"
}

has_ended() {
    [[ $(ps -o stat= -p "$1") != [^Z]* ]]
}

# Ends this process when the test ends.
end_with_test() {
    started_pids+=("$1")
}

# Sets SERVER and SERVER_PID. Arguments go to the server, and its log to server.log. SERVER_HOST may
# be the start of a command that runs it elsewhere.
SERVER_HOST=()
start_server() {
    local output
    output=$(mktemp server.XXXXXX)
    "${SERVER_HOST[@]}" farpage-memserver --listen 127.0.0.1:0 --capacity "${CAPACITY:-8G}" "$@" \
        >"$output" 2>>server.log &
    SERVER_PID=$!
    end_with_test $SERVER_PID
    await "the server" grep -q '^listening on ' "$output"
    SERVER=$(sed -n 's/^listening on //p' "$output")
    export SERVER SERVER_PID
}

# usage: expect_stats FILE JQ_CONDITION
expect_stats() {
    jq --exit-status "$2" "$1" >/dev/null || fail "$2 does not hold of $(jq --compact-output . "$1")"
}

# Pages really left, and really came back.
expect_paged() {
    expect_stats "$1" '.pages_written > 0 and .pages_fetched > 0'
}

# usage: expect_status STATUS COMMAND...
expect_status() {
    local status=0
    "${@:2}" || status=$?
    ((status == $1)) || fail "status $status, not $1, from: ${*:2}"
}

# usage: expect_text FILE EXTENDED_REGEX
expect_text() {
    grep -Eq -- "$2" "$1" || fail "no '$2' in $1: $(cat "$1")"
}

clean_up() {
    # The shell would report each one as killed.
    exec 2>/dev/null
    ((${#started_pids[@]} == 0)) || kill -KILL "${started_pids[@]}" || true
    wait
    # The pager of a job that was just killed may be writing its statistics there.
    rm -rf "$scratch" || { sleep 1 && rm -rf "$scratch"; }
}

run_test() {
    started_pids=()
    scratch=$(mktemp -d)
    trap clean_up EXIT
    cd "$scratch"
    "$1"
}

# scripts/lib/cases.jq counts the verdicts that this prints.
run_tests() {
    local names=("$@") name status skip_reason failed=0 passed=0
    ((${#names[@]})) || mapfile -t names < <(compgen -A function test_)
    for name in "${names[@]}"; do
        echo "== $name"
        skip_reason=$(mktemp)
        # Not in a condition, where `set -e` would be off for all that the test does.
        set +e
        (
            set -e
            run_test "$name"
        )
        status=$?
        set -e
        if ((status != 0 && status != SKIPPED)); then
            failed=$((failed + 1))
            echo "== $name failed"
        elif [[ -s $skip_reason ]]; then
            echo "== $name skipped: $(<"$skip_reason")"
        elif ((status == SKIPPED)); then
            echo "== $name skipped"
        else
            passed=$((passed + 1))
            echo "== $name passed"
        fi
        rm -f "$skip_reason"
    done
    ((failed == 0)) || exit 1
    ((passed > 0)) || exit $SKIPPED
}
