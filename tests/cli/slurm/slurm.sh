#!/bin/bash
# `farpage slurm` on a real Slurm.
# shellcheck disable=SC2016 # The jobs' shells expand these.
# shellcheck source=job.sh
source "$(dirname "$0")/job.sh"
# shellcheck source=../../manual/pages.sh
source "$HERE/../../manual/pages.sh"

readonly EXAMPLE=$HERE/../../../examples/farpage.sbatch

test_example_and_scancel() {
    start_cluster
    head --bytes 45000000 /dev/urandom | base64 --wrap 8000 >text
    mkfifo input
    submit --export ALL,BUDGET=16M "$EXAMPLE" input sorted
    find_pool
    # sort cannot finish while its input is open, so the server can be seen to hold its pages.
    exec 3>input
    cat text >&3
    pool_shows '.servers | length == 1 and .[0].lent_bytes > 32e6 and .[0].capacity_bytes == 3 * 1073741824' ||
        fail "the server holds too little"
    [[ $(variable_of "$(servers)" SLURMD_NODENAME) == n2 ]] || fail "the server is not on n2"
    expect_status 125 farpage pool status --server-timeout 30s "$POOL" &>/dev/null
    local pid first_key=$KEY
    for pid in $(processes_like '^(farpage.*|srun|sort)$'); do
        ! grep -qF "$KEY" "/proc/$pid/"{cmdline,environ} || fail "process $pid shows the key"
    done
    exec 3>&-

    expect_end COMPLETED 0:0
    sort text | cmp - sorted
    expect_paged "farpage-$JOB.json"
    expect_stats "farpage-$JOB.json" '.servers[0].address | startswith("127.0.0.2:")'
    ! grep -Ev 'the client has none|is more than the .* that is free' job.out || fail "the job complained"
    expect_nothing_left

    submit_saver 3
    [[ $KEY != "$first_key" ]] || fail "the key was used again"
    scancel "$JOB"
    expect_work_saved
    ! grep -E '^farpage|Killed' job.out || fail "the servers did not end in peace"
}

test_the_readmes_job() {
    local command
    use_the_example
    start_cluster
    command=$(commands_for slurm "$CHECKOUT/README.md")
    JOB=$(FARPAGE_STATS=stats.json bash -ec "$command" | sed -n 's/^Submitted batch job //p')
    expect_end COMPLETED 0:0
    expect_text "slurm-$JOB.out" 'readings are outliers$'
    expect_paged stats.json
    expect_stats stats.json '.servers | length == 2'
}

test_time_limit() {
    start_cluster
    submit_saver 2
    scontrol update JobId="$JOB" EndTime=now+1
    # slurmctld looks at the clock twice a minute.
    expect_work_saved
    expect_end TIMEOUT ''
}

test_servers_ignore_signals_to_the_job() {
    start_cluster
    submit_saver 2
    scancel --full --signal USR1 "$JOB"
    expect_work_saved
    expect_end COMPLETED 0:0
}

test_sigkill_ends_the_servers_while_the_job_goes_on() {
    start_cluster
    submit --nodes 3 --wrap 'farpage slurm -- sleep 600; sleep 600'
    find_pool
    (($(servers | wc -l) == 2)) || fail "not two servers"
    kill -KILL "$LAUNCHER"
    expect_nothing_left
    [[ $(squeue --noheader --format %T) == RUNNING ]] || fail "the job has ended"
}

test_a_program_that_outstays_its_notice() {
    start_cluster KillWait=1
    submit_saver 2
    scancel "$JOB"
    await "the end of the job" queue_is_empty
    expect_nothing_left
}

is_fully_redundant() {
    need_feature top
    farpage top --json --interval 100ms --pid "$(pgrep --delimiter , --parent "$LAUNCHER")" |
        jq --exit-status '.jobs[0].degraded == false' >/dev/null
}

test_a_mirror_survives_a_dead_server() {
    start_cluster KillOnBadExit=1 WaitTime=1
    submit_saver 3 --redundancy mirror
    local victim deadline=$((SECONDS + 60))
    until is_fully_redundant; do
        ((SECONDS < deadline)) || fail "the job stays degraded"
    done
    victim=$(servers | tail -1)
    kill -KILL "$victim"
    await "the server's end" has_ended "$victim"
    kill -USR1 "$LAUNCHER"
    expect_work_saved
}

test_streams_and_status_are_the_commands() {
    start_cluster
    echo words >in
    expect_status 7 allocated 2 farpage slurm -- sh -c 'cat; echo "$0" >&2; exit 7' 'a  b' <in >out 2>err
    cmp in out
    [[ $(<err) == 'a  b' ]] || fail "stderr has: $(<err)"
    [[ ! $(servers) ]] || fail "a server outlived the command"
    expect_status 139 allocated 1 farpage slurm sh -c 'ulimit -c 0; kill -SEGV $$'
    expect_status 127 allocated 1 farpage slurm no-such-program 2>err
    allocated 1 sh -c 'farpage slurm -- sh -c "test ! -e /proc/self/fd/0" <&- >&-'
    allocated 1 farpage slurm -- sh -c 'ls /proc/$$/fd' >paged
    allocated 1 farpage run -- sh -c 'ls /proc/$$/fd' | cmp - paged
}

test_ctrl_c_under_salloc() {
    start_cluster
    need python3
    "$HERE/../../e2e/terminal.py" type $'salloc --nodes 2 bash --norc --noediting\n' \
        expect '(?s)Granted.*ready> ' \
        type $'farpage slurm -- sh -c \'echo "at $FARPAGE_SERVERS."; exec sleep 600\'; echo went on\n' \
        expect 'at 127.0.0.1:\d+,127.0.0.2:\d+\.' type $'\x03' expect 'ready> ' \
        type $'echo "status $?, steps: $(squeue --noheader --steps | wc -l)."\n' \
        expect 'status 130, steps: 0' type $'exit\n' expect 'Relinquishing' >terminal.out
    ! grep -q '^went on' terminal.out || fail "the shell went on after Ctrl-C"
    await "the end of the servers" no_part_runs
}

test_the_command_can_use_srun() {
    start_cluster
    cat >script <<'END'
srun sh -c 'echo "$SLURMD_NODENAME ${LD_PRELOAD-native} ${FARPAGE_KEY_FILE-keyless}"' | sort >tasks
farpage pool status >status
END
    submit --nodes 3 --ntasks-per-node 2 --cpus-per-task 2 --mem-per-cpu 100M \
        --wrap 'SLURM_LABELIO=1 SLURM_CPU_BIND=verbose farpage slurm true && farpage slurm --stats stats.json sh -e script'
    expect_end COMPLETED 0:0
    printf 'n%d native keyless\n' 1 1 2 2 3 3 | diff - tasks
    (($(grep -c ' 300 MiB .* up' status) == 2)) || fail "the servers are: $(<status)"
    expect_stats stats.json '.budget_bytes == 300 * 1048576'
}

test_arrays_and_jobs_submitted_from_a_step() {
    start_cluster
    SLURM_STEP_ID=3 SLURM_STEP_NUM_TASKS=4 submit --nodes 2 --array 1-2 --wrap \
        'farpage slurm -- sh -c "echo \$FARPAGE_SERVERS >servers.$SLURM_ARRAY_TASK_ID"'
    await "the end of the jobs" queue_is_empty
    expect_text servers.1 '^127.0.0.[123]:[0-9]+$'
    expect_text servers.2 '^127.0.0.[123]:[0-9]+$'
}

test_a_job_that_the_command_submits_has_its_own_budget_and_files() {
    start_cluster
    submit --nodes 2 --mem 400M --wrap 'farpage slurm --stats first.json --record job.rec -- \
        sbatch --nodes 2 --mem 100M --wrap "env >inherited; farpage slurm --stats second.json true"'
    await "the second job" test -s second.json
    await "the end of the jobs" queue_is_empty
    expect_stats first.json '.budget_bytes == 300 * 1048576'
    expect_stats second.json '.budget_bytes == 75 * 1048576'
    ! grep ^FARPAGE_ inherited || fail "the second job inherited the first one's settings"
}

test_inherited_servers_leave_only_their_transport() {
    start_cluster
    FARPAGE_SERVERS='tcp://127.0.0.1:[1-2]' FARPAGE_KEY_FILE=missing FARPAGE_MEMSERVER_NO_AUTH=on \
        allocated 1 farpage slurm --capacity 64M -- sh -c 'echo $FARPAGE_SERVERS; farpage pool status' >out
    expect_text out '^tcp://127.0.0.1:[0-9]+$'
    expect_text out ' 64 MiB .* up'
}

test_node_suffix() {
    need unshare
    unshare --map-root-user --mount true || skip "cannot make a mount namespace"
    start_cluster
    printf '127.0.0.1 localhost\n127.0.0.9 n1-ib\n' >hosts
    allocated 1 unshare --map-current-user --keep-caps --mount sh -c 'mount --bind hosts /etc/hosts &&
        farpage slurm --node-suffix -ib -- farpage pool status' >out
    expect_text out '^127.0.0.9:[0-9]+ .* up'
}

test_installed_tree() {
    start_cluster
    meson install -C "$BUILD_DIR" --no-rebuild --quiet --tags runtime --destdir "$PWD/a tree"
    allocated 2 "$(find "$PWD/a tree" -path '*/bin/farpage')" slurm -- \
        srun sh -c 'echo "${LD_PRELOAD-native}"' >out
    printf 'native\nnative\n' | diff - out
}

test_a_user_who_is_not_root() {
    need python3
    unshare --mount true || skip "only root can give another user a device of their own"
    start_cluster
    mkdir -p home/cli home/dev
    cp "$BUILD_DIR"/farpage{,-memserver,-pager,-slurm} "$SHIM" home
    cp -r "$BUILD_DIR/cli/slurm" home/cli
    chown -R nobody home
    chmod a+rX cluster/slurm.conf
    cat >script <<'END'
mount -t tmpfs none dev
mknod -m 600 dev/userfaultfd c $(stat --format '%Hr %Lr' /dev/userfaultfd)
chown nobody dev/userfaultfd
mount --bind dev/userfaultfd /dev/userfaultfd
exec setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups env PATH=/usr/bin:/bin \
    salloc --quiet --nodes 2 ./farpage slurm -m 16M --stats stats.json -- \
    python3 -c 'import os; data = os.urandom(1 << 20); print(os.getuid(), (data * 48).count(data))'
END
    env --chdir home unshare --mount sh -e ../script >out
    expect_text out "^$(id -u nobody) 48$"
    expect_paged home/stats.json
    await "the end of the servers" no_part_runs
}

# usage: expect_refusal EXTENDED_REGEX COMMAND...
expect_refusal() {
    expect_status 125 "${@:2}" -- touch ran 2>err
    expect_text err "^farpage: .*$1"
    [[ ! -e ran ]] || fail "the command ran"
}

test_bad_arguments() {
    write_configuration
    farpage slurm --help | grep -q -- --capacity
    expect_refusal 'not a Slurm allocation' farpage slurm
    expect_refusal 'leave out --servers' farpage slurm --servers n1
    expect_refusal 'leave out --key-file' farpage slurm --key-file key
    expect_refusal "--capacity 'lots'" farpage slurm --capacity lots
    expect_refusal "--capacity '' needs a value" farpage slurm --capacity ''
    expect_refusal "--start-timeout '0': give more" farpage slurm --start-timeout 0
    expect_refusal "unknown flag '--nodes'.*farpage slurm --help" farpage slurm --nodes 2
    expect_refusal 'expected the number of a job' env SLURM_JOB_ID=--all farpage slurm
    expect_refusal "cannot run 'scontrol'" env SLURM_JOB_ID=1 PATH="$BUILD_DIR" farpage slurm
    expect_status 125 farpage slurm -m 1G 2>err
    expect_text err 'no program to run'
}

test_unfit_allocations() {
    start_cluster
    expect_refusal 'only this node' allocated 1 srun farpage slurm
    expect_refusal 'once for each of 2 tasks' allocated 2 srun farpage slurm
    expect_refusal 'only 100 MiB on n1' allocated 1 --mem 100M farpage slurm --capacity 1G
    expect_refusal 'needs 6 servers' allocated 3 farpage slurm --redundancy 4+2
    expect_refusal 'job 1 .* is not running' env SLURM_JOB_ID=1 farpage slurm
    expect_refusal 'cannot show job 99' env SLURM_JOB_ID=99 farpage slurm
    expect_refusal 'server on n1 did not start' allocated 2 farpage slurm --capacity 1M
    expect_text err 'at least 4M, which is one slab'
    await "the end of the servers" no_part_runs
}

test_a_node_without_farpage() {
    unshare --mount true || skip "cannot make a mount namespace"
    LAST_NODE_HOST=(unshare --mount sh -c 'mount -t tmpfs none "$BUILD_DIR" && exec "$@"' -)
    start_cluster
    expect_refusal 'server on n3 did not start.*farpage-memserver' allocated 3 farpage slurm
    expect_text err 'No such file'
    [[ ! $(servers) ]] || fail "the other servers are left"
}

test_a_server_that_never_answers() {
    printf '#!/bin/sh\necho print welcome\n[ $SLURMD_NODENAME != n2 ] || exec sleep 600\n' >prolog
    chmod +x prolog
    start_cluster "TaskProlog=$PWD/prolog"
    expect_refusal 'server on n2 was not ready within 10 s' allocated 2 farpage slurm --start-timeout 10s
    await "the end of the servers" no_part_runs
}

# Sets RANGE. Later spans start above earlier ones, since farpage refuses a host named twice.
draw_range() {
    local spans=() first=$((RANDOM % 3 ? RANDOM % 12 : 95 + RANDOM % 6)) last count
    for ((count = RANDOM % 2; count >= 0; count--)); do
        last=$((first + RANDOM % 2))
        printf -v RANGE '%0*d' $((RANDOM % 4)) $first
        ((first == last && RANDOM % 2)) || printf -v RANGE '%s-%0*d' "$RANGE" $((RANDOM % 4)) $last
        spans+=("$RANGE")
        first=$((last + 1 + RANDOM % 9))
    done
    RANGE=[$(IFS=, && echo "${spans[*]}")]
}

test_host_lists_are_slurms() {
    need scontrol
    write_configuration
    RANDOM=7
    local round list prefix
    for ((round = 0; round < 60; round++)); do
        list=
        for prefix in node a-1 plain gpu.r; do
            list+=,$prefix
            [[ $prefix != plain ]] || continue
            draw_range && list+=$RANGE
            ((RANDOM % 2)) || { draw_range && list+=n$RANGE; }
        done
        "$BUILD_DIR/tests/cli/slurm/hostnames" "${list#,}" >ours
        scontrol show hostnames "${list#,}" | diff - ours || fail "for ${list#,}"
    done
}

test_captive_server() {
    farpage keygen key
    expect_status 125 farpage-memserver --captive </dev/null 2>err
    expect_text err 'on stdin: that is not a farpage key'
    expect_status 125 farpage-memserver --captive --no-auth <key 2>err
    expect_text err 'leave out --key-file and --no-auth'
    mkfifo lifeline
    farpage-memserver --captive --listen 127.0.0.1:0 <lifeline >out &
    local server=$!
    end_with_test $server
    exec 3>lifeline
    cat key key >&3
    await "the server" grep -q '^listening on ' out
    kill -TERM $server
    kill -HUP $server
    farpage pool status --server-timeout 30s --key-file key "$(sed 's/.* //' out)" >health
    expect_text health ' up$'
    exec 3>&-
    wait $server
}

run_tests "$@"
