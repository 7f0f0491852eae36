# shellcheck shell=bash
# Submits jobs to the test's cluster, and looks at what they run and leave.
HERE=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
# shellcheck source=../../harness/harness.sh
source "$HERE/../../harness/harness.sh"
# shellcheck source=cluster.sh
source "$HERE/cluster.sh"

# usage: submit SBATCH_ARGUMENT...
# Sets JOB. What the job prints goes to job.out.
submit() {
    rm -f job.out
    JOB=$(sbatch --parsable --output job.out "$@")
}

# usage: allocated NODES [SALLOC_FLAG]... COMMAND...
# The command stays here, as on a login node.
allocated() {
    salloc --quiet --nodes "$@"
}

servers() {
    processes_like --full '^[^ ]*farpage-memserver --captive'
}

variable_of() {
    sed -zn "s/^$2=//p" "/proc/$1/environ" | tr -d '\0'
}

has_pager() {
    [[ $(processes_like --exact farpage-pager) ]]
}

# Sets POOL, KEY_FILE and KEY as the running job has them, and LAUNCHER to `farpage slurm`.
find_pool() {
    await "the pager" has_pager
    local pager
    pager=$(processes_like --exact farpage-pager)
    LAUNCHER=$(processes_like --full '^[^ ]*farpage-slurm ')
    POOL=$(variable_of "$pager" FARPAGE_SERVERS)
    KEY_FILE=$(variable_of "$pager" FARPAGE_KEY_FILE)
    KEY=$(awk '$1 == "farpage-key" { print $3 }' "$KEY_FILE")
    [[ ${#KEY} == 64 && $KEY_FILE == /proc/$LAUNCHER/fd/* ]] || fail "no key in $KEY_FILE"
}

# usage: pool_shows JQ_CONDITION
pool_shows() {
    farpage pool status --json --server-timeout 30s --key-file "$KEY_FILE" "$POOL" |
        jq --exit-status "$1" >/dev/null
}

no_part_runs() {
    [[ ! $(processes_like '^(farpage.*|srun)$') ]]
}

expect_nothing_left() {
    await "the end of the servers" no_part_runs
    [[ ! -e $KEY_FILE ]] || fail "$KEY_FILE is left"
    ! grep -rlsF --devices skip "$KEY" . || fail "the key is in a file"
}

# usage: expect_end STATE EXIT_CODE
expect_end() {
    await "the end of the job" queue_is_empty
    scontrol show job "$JOB" >job.state
    expect_text job.state "JobState=$1 "
    expect_text job.state " ExitCode=$2"
}

# Leaves a job running that holds most of its memory far, until it is signalled.
# usage: submit_saver NODES [FLAG]...
submit_saver() {
    need python3
    rm -f ready resume saved signalled
    submit --nodes "$1" "${SBATCH_FLAGS[@]}" --wrap \
        "exec farpage slurm -m 16M --stats stats.json ${*:2} -- python3 '$HERE/saver.py'"
    await "the program" test -e ready
    find_pool
    pool_shows '[.servers[].lent_bytes] | add > 32e6' || fail "the servers hold too little"
}
SBATCH_FLAGS=()

expect_work_saved() {
    await "the signal" test -e signalled
    touch resume
    await "the end of the job" queue_is_empty
    expect_text saved '^intact$'
    expect_stats stats.json '.pages_fetched > 8000'
    expect_nothing_left
}
