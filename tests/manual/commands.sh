#!/bin/bash
# Runs the README and the tutorial as they are written, but for the lines that pages.sh gives to
# other tests. They run in a network with only loopback, where the default port is free and node7 is
# this machine.
# shellcheck source=../harness/harness.sh
source "$(dirname "$0")/../harness/harness.sh"
# shellcheck source=pages.sh
source "$(dirname "$0")/pages.sh"

if [[ ! ${ISOLATED-} ]]; then
    isolate=(unshare --net --mount)
    ((EUID == 0)) || isolate+=(--map-root-user)
    "${isolate[@]}" true 2>/dev/null || skip "cannot make network and mount namespaces"
    ISOLATED=1 exec "${isolate[@]}" "$0" "$@"
fi
PATH=$PATH:/usr/sbin
need ip
ip link set lo up

# usage: in_a_second_terminal COMMAND_LINE
in_a_second_terminal() {
    bash -c "exec $1" >"$scratch/server.out" &
    end_with_test $!
    await "the server" grep -qs '^listening on ' "$scratch/server.out"
}

# Each job must page, and must do so to the server once the page has started one.
follow() {
    local commands command servers=0
    use_the_example
    # The loader would find the shim where it is installed.
    export HOME=$PWD LD_LIBRARY_PATH=$BUILD_DIR FARPAGE_STATS=$PWD/stats.json
    commands=$(commands_for manual "$1")
    while IFS= read -r -u 3 command; do
        echo "\$ $command"
        rm -f "$FARPAGE_STATS"
        case $command in
        farpage-memserver\ *)
            in_a_second_terminal "$command"
            servers=1
            ;;
        *'farpage run '* | LD_PRELOAD=*)
            eval "$command"
            await "the statistics" test -s "$FARPAGE_STATS"
            expect_stats "$FARPAGE_STATS" ".servers | length == $servers"
            # A tuned budget may hold the whole job.
            [[ -e tuned.sh ]] || expect_paged "$FARPAGE_STATS"
            ;;
        *) eval "$command" ;;
        esac
    done 3<<<"$commands"
}

test_the_readme() {
    echo '127.0.0.1 localhost node7' >hosts
    mount --bind hosts /etc/hosts
    follow "$CHECKOUT/README.md"
}

test_the_tutorial() {
    need /usr/bin/time
    follow "$CHECKOUT/docs/tutorial.md" >"$scratch/said"
    expect_text "$scratch/said" '^Jobs can run\.$'
    expect_text "$scratch/said" '^Stalled '
    expect_text native.txt 'readings are outliers$'
    expect_text job.html '<svg'
    expect_text tuned.sh '^FARPAGE_LOCAL_MEMORY='
}

run_tests "$@"
