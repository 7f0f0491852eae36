# shellcheck shell=bash
# What the scripts in this folder share.
# shellcheck source=tests/harness/harness.sh
source "$(dirname "${BASH_SOURCE[0]}")/../harness/harness.sh"

export PROGRAMS=$BUILD_DIR/tests/preload
export FARPAGE_LOCAL_MEMORY=16M

bounded=(timeout --kill-after 5 "${SCENARIO_SECONDS:-120}")
((EUID != 0)) || bounded+=(setpriv --bounding-set "$TRACING" --inh-caps "$TRACING")

# Runs a command as a job, with its stderr in job.log and its counters in stats.json. The pager is
# waited for, because it reports leaks as it ends.
run_job() {
    local status=0
    # shellcheck disable=SC2016 # The dollar signs are for the job's shell.
    "${bounded[@]}" farpage run --stats stats.json ${SERVER:+--servers "tcp://$SERVER"} -- \
        sh -c 'pgrep -P $PPID -x farpage-pager >pager.pid && exec "$@"' sh "$@" \
        2>job.log || status=$?
    await "the pager's end" has_ended "$(<pager.pid)"
    cat job.log >&2
    return $status
}

# Runs a command as a job in which pages leave and farpage has nothing to say.
expect_quiet_paging() {
    run_job "$@"
    [[ ! -s job.log ]] || fail "the job was not silent"
    expect_stats stats.json '.pages_written > 0'
}
