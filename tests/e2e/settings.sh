#!/bin/bash
# Settings as users spell them, and the one line that a bad one gets.
# shellcheck source=job.sh
source "$(dirname "$0")/job.sh"

# usage: expect_refusal EXTENDED_REGEX COMMAND...
expect_refusal() {
    run_job 125 "${@:2}" touch started
    expect_one_line "$1"
    [[ ! -e started ]] || fail "the program started under: ${*:2}"
}

# usage: expect_servers LIST ADDRESS...
expect_servers() {
    run_job 0 farpage run --servers "$1" --stats stats.json -- true
    expect_silence
    expect_stats stats.json "([.servers[].address] | join(\" \")) == \"${*:2}\""
    expect_stats stats.json 'all(.servers[]; .transport == "tcp")'
}

test_sizes_in_every_spelling() {
    local size
    for size in 512M 512m 512MB 512MiB 0.5G '0.5 GiB' ' 512M ' 536870912; do
        run_job 0 farpage run --local-memory "$size" --stats stats.json -- true
        expect_stats stats.json ".budget_bytes == 512 * $MIB"
    done
    run_job 0 env LD_PRELOAD="$SHIM" FARPAGE_LOCAL_MEMORY=' 1 GiB ' FARPAGE_STATS=stats.json true
    expect_stats stats.json ".budget_bytes == 1024 * $MIB"
}

test_the_flag_wins_over_the_variable() {
    run_job 0 env FARPAGE_LOCAL_MEMORY=nonsense farpage run --local-memory=32M --stats=stats.json true
    expect_stats stats.json ".budget_bytes == 32 * $MIB"
}

test_server_lists_in_every_spelling() {
    start_server
    local first=$SERVER
    start_server
    expect_servers "tcp://$first" "$first"
    expect_servers "localhost:${first#*:}" "localhost:${first#*:}"
    expect_servers "$first,$SERVER" "$first" "$SERVER"
    expect_servers " $first, tcp://$SERVER " "$first" "$SERVER"
    printf '# rack 1\r\n\r\n%s\r\n  tcp://%s  # the big one\r\n' "$first" "$SERVER" >servers
    expect_servers @servers "$first" "$SERVER"
}

# usage: expect_paged_on_server COMMAND...
expect_paged_on_server() {
    run_job 0 env FARPAGE_STATS=stats.json "$@"
    expect_silence
    expect_stats stats.json "[.servers[].address] == [\"$SERVER\"]"
}

test_a_server_list_from_a_pipe() {
    start_server
    printf '%s:1\n' "$SERVER" >bad
    printf '%s slots=2\n' "$SERVER" "me@$SERVER" >hosts
    expect_paged_on_server farpage run --servers @<(cat hosts) -- true
    expect_paged_on_server farpage run --servers @- -- true < <(cat hosts)
    expect_paged_on_server farpage run --servers @/dev/stdin -- true <hosts
    expect_paged_on_server FARPAGE_SERVERS=@<(cat hosts) farpage run -- \
        env -u FARPAGE_STATS farpage run -- true
    expect_paged_on_server FARPAGE_SERVERS=@<(cat hosts) LD_PRELOAD="$SHIM" env true
    expect_paged_on_server FARPAGE_SERVERS=@- LD_PRELOAD="$SHIM" env true < <(cat hosts)
    mkfifo fifo
    cat hosts >fifo &
    end_with_test $!
    expect_paged_on_server farpage run --servers @fifo -- true

    expect_refusal "'@/dev/fd/.*': line 1: server" farpage run --servers @<(cat bad) --
    expect_refusal "'@/dev/fd/.*read already" env FARPAGE_SERVERS=@<(:) LD_PRELOAD="$SHIM"
    expect_refusal "'@/dev/fd/99': cannot read" farpage run --servers @/dev/fd/99 --
}

test_doctor_and_its_trial_job_share_a_pipe() {
    start_server
    farpage doctor --json --servers @<(echo "$SERVER") >findings.json || true
    expect_text findings.json "$SERVER"
    expect_text findings.json "has started and ended"
}

test_an_ipv6_server() {
    grep -qs '^0\{31\}1 ' /proc/net/if_inet6 || skip "this machine has no IPv6 loopback"
    start_server --listen '[::1]:0'
    expect_servers "$SERVER" "[::1]:${SERVER##*:}"
}

test_each_bad_setting_as_a_flag_and_as_a_variable() {
    local setting flag value variable
    for setting in local-memory=15M local-memory=lots servers=ftp://localhost servers=@absent \
        servers=localhost:99999 max-far-memory=-1 store-numa-node=1000 redundancy=raid redundancy=mirror coder=gpu \
        encrypt=maybe compress=zip prefetch=2 prefetch-pages=0 queue-depth=1e9 fault-threads=0 \
        server-timeout=soon stats=absent/stats.json log=loud; do
        flag=${setting%%=*} value=${setting#*=}
        variable=FARPAGE_${flag//-/_}
        expect_refusal "--$flag .*'$value': ." farpage run "--$flag" "$value" --
        expect_refusal "${variable^^}.*'$value': ." env "${variable^^}=$value" LD_PRELOAD="$SHIM"
    done
}

test_bad_command_lines() {
    expect_refusal "unknown flag '--local-memroy'" farpage run --local-memroy 1G --
    expect_refusal "unknown flag '-x'" farpage run -m 1G -x --
    expect_refusal "--servers '' needs a value" farpage run --servers '' --
    expect_refusal "unknown command 'walk'" farpage walk
    expect_refusal "raise --local-memory" farpage run -m 16M --fault-threads 64 --
    run_job 125 farpage run -m 1G
    expect_one_line "no program to run"
}

test_an_unreachable_server() {
    start_server
    freeze "$SERVER_PID"
    expect_refusal "server $SERVER has not answered" \
        farpage run --servers "$SERVER" --server-timeout 200ms --
    kill -CONT "$SERVER_PID"
    stop_server
    expect_refusal "cannot reach server $SERVER.*start farpage-memserver" \
        farpage run --servers "$SERVER" --
    expect_refusal "cannot reach server $SERVER" env FARPAGE_SERVERS="$SERVER" LD_PRELOAD="$SHIM"
}

test_rdma_is_never_replaced_in_silence() {
    ! compgen -G '/sys/class/infiniband/*' >/dev/null || skip "this machine has an RDMA device"
    start_server
    expect_refusal "$SERVER.*tcp://" farpage run --servers "rdma://$SERVER" --
}

test_an_unknown_variable_gets_one_warning() {
    run_job 0 env FARPAGE_LOCAL_MEMROY=1G FARPAGE_MEMSERVER_CAPACITY=1G \
        farpage run -- sh -c '/bin/true; /bin/true'
    expect_one_line "FARPAGE_LOCAL_MEMROY"
}

test_a_static_program_gets_its_warning() {
    local warning="static-ballast' runs without far memory: it is statically linked"
    run_job 0 farpage run -- static-ballast 1 write check
    expect_one_line "$warning"
    run_job 0 farpage run -- sh -c 'static-ballast 1 write; static-ballast 1 check'
    expect_one_line "$warning"
    expect_output $'write\ncheck'
}

run_tests "$@"
