#!/bin/bash
# farpage doctor on this machine, with sound and with faulty settings and servers.
# shellcheck disable=SC2119 # Most servers need no arguments.
# shellcheck source=findings.sh
source "$(dirname "$0")/findings.sh"

# usage: examine STATUS [FLAG]...
# A busy machine must not look like a dead server.
examine() {
    run_job "$1" farpage doctor --server-timeout 60s --json "${@:2}"
    expect_silence
}

test_this_machine_passes() {
    echo "the last job's" >last.json
    run_job 0 env FARPAGE_STATS=last.json farpage doctor
    expect_silence
    for check in settings parts kernel device disk job; do
        expect_text job.out "^ok +$check "
    done
    for check in overcommit memory numa io_uring rdma lock-limit; do
        expect_text job.out "^(ok|note|warning) +$check "
    done
    expect_text job.out '^Jobs can run'
    expect_text last.json "^the last job's$"
}

test_servers_are_measured_and_get_their_memory_back() {
    farpage keygen pool.key >/dev/null
    export FARPAGE_KEY_FILE=pool.key
    start_server --capacity 4M --key-file pool.key
    local small=$SERVER
    start_server --key-file pool.key
    FARPAGE_SERVERS=$small,$SERVER examine 0 --redundancy mirror
    expect_stats job.out '.schema_version == 1 and .ok and
        ([.findings[] | select(.check == "server")] | .[0].free_bytes == 4194304 and length == 2 and
         all(.transport == "tcp" and .latency_ns > 0 and .read_bytes_per_second > 0 and
             .write_bytes_per_second > 0))'
    expect_finding pool note 'fewer than 2 machines'
    run_job 0 farpage pool status --server-timeout 60s --json "$small" "$SERVER"
    expect_stats job.out 'all(.servers[]; .lent_bytes == 0 and .jobs == 0)'
}

test_a_dead_server() {
    start_server
    local sound=$SERVER
    start_server
    stop_server
    examine 0 --servers "$SERVER,tcp://$sound"
    expect_finding pool note 'starts with 1 of 2'
    expect_finding server warning "cannot reach server $SERVER"
    expect_finding job ok ''

    examine 1 --servers "$SERVER,tcp://$sound" --redundancy mirror
    expect_finding pool note '1 of 2' 'export FARPAGE_REDUNDANCY=none'
    expect_finding server failure "cannot reach server $SERVER .*refused" \
        "farpage-memserver --listen $SERVER"
}

has_a_visitor() {
    grep -q " 0100007F:$(printf %04X "${1##*:}") 01 " /proc/net/tcp
}

test_frozen_servers_are_awaited_together() {
    start_server
    local first=$SERVER first_pid=$SERVER_PID
    start_server
    freeze "$first_pid"
    freeze "$SERVER_PID"
    start_job farpage doctor --servers "$first,$SERVER" --server-timeout 600s
    await "a call on the second while the first is silent" has_a_visitor "$SERVER"
    kill "$JOB_PID"
    finish_job 143

    run_job 1 farpage doctor --json --servers "$first,$SERVER" --server-timeout 100ms
    expect_finding server failure "$first has not answered for 100 ms"
    expect_finding server failure "$SERVER has not answered for 100 ms"
}

test_keys_that_do_not_match() {
    farpage keygen pool.key >/dev/null
    farpage keygen 'my other.key' >/dev/null
    start_server
    local keyless=$SERVER
    start_server --key-file pool.key
    examine 1 --servers "$SERVER,$keyless" --key-file 'my other.key'
    expect_finding server failure "wrong key for server $SERVER"
    [[ $FIX == *'ssh -- 127.0.0.1 sudo cat /etc/farpage/key'* ]] || fail "the fix is '$FIX'"
    expect_finding server failure "$keyless has no key" \
        "farpage-memserver --listen $keyless --key-file '$PWD/my other.key'"
    examine 1 --servers "$SERVER"
    expect_finding server failure "needs the pool's key"
}

test_another_version() {
    need python3
    python3 -c '
import socket
listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
visitor, _ = listener.accept()
visitor.sendall(b"FARPAGE\n" + (99).to_bytes(4, "little"))
visitor.makefile("rb").read()' >port &
    end_with_test $!
    await "the other release" test -s port
    examine 1 --servers "127.0.0.1:$(<port)"
    expect_finding server failure 'speaks protocol version 99'
}

test_a_link_that_damages_a_page() {
    need python3
    start_server
    python3 "$TESTS_DIR/cli/doctor/damaging_relay.py" "${SERVER##*:}" >port &
    end_with_test $!
    await "the relay" test -s port
    examine 1 --servers "tcp://127.0.0.1:$(<port)"
    expect_finding server failure 'gave back a page that is wrong'
}

test_a_drained_server_matters_only_if_it_is_needed() {
    start_server
    local sound=$SERVER
    start_server
    run_job 0 farpage pool drain --server-timeout 60s "$SERVER"
    examine 0 --servers "$sound,$SERVER"
    examine 0 --servers "$sound,$SERVER" --redundancy mirror
    expect_finding pool warning 'uses the disk until there is room'
    run_job 0 farpage run -m 16M --servers "$sound,$SERVER" --redundancy mirror -- ballast 32 write check
    examine 1 --servers "$sound,$SERVER" --redundancy mirror --spill-dir none
    expect_finding pool failure '1 of 2 servers can take pages, and a job needs 2'
    expect_finding server warning "$SERVER is drained" "farpage pool drain --cancel $SERVER"
}

test_one_server_by_two_names() {
    start_server
    examine 1 --servers "$SERVER,localhost:${SERVER##*:}"
    expect_finding server failure 'one and the same'
    expect_finding pool note '1 of 2' "export FARPAGE_SERVERS=$SERVER"
}

test_a_named_disk() {
    # shellcheck disable=SC2016 # It is part of the name.
    local name=$'it\'s $(touch ran)\e[2J\xff'
    examine 1 --spill-dir "$name"
    expect_finding disk failure 'no file can be made there'
    eval "$FIX"
    examine 0 --spill-dir "$name" --max-spill 64M
    expect_finding disk ok 'up to 64 MiB in .*x1b.2J.xff'
    expect_stats job.out '.findings[] | select(.check == "disk") | .capacity_bytes == 67108864 and
        (.directory | endswith("\\x1b[2J\\xff"))'
    [[ ! $(ls -A "$name") && ! -e ran ]] || fail "something is left behind"

    examine 0 --spill-dir none
    expect_finding disk note "stay in this machine's memory" ''
    TMPDIR=$PWD/absent examine 0
    expect_finding disk ok "'/var/tmp', since TMPDIR will not do"
}

test_no_disk_will_do() {
    start_server
    local limited=(prlimit --fsize=$((MIB - 1)): farpage doctor --json --server-timeout 60s)
    run_job 0 "${limited[@]}"
    expect_finding disk warning "stay in this machine's memory, because" 'ulimit -f hard'
    run_job 0 "${limited[@]}" --servers "$SERVER"
    expect_finding disk note 'waits while its servers are full'
    run_job 1 "${limited[@]}" --spill-dir .
    expect_finding disk failure 'ulimit -f'
}

test_every_bad_setting_is_named() {
    FARPAGE_COMPRESS=$'\e[2Jmaybe' FARPAGE_SEVRERS=x examine 1 --redundancy 4+2
    expect_finding settings failure 'COMPRESS.*x1b.2Jmaybe' 'unset FARPAGE_COMPRESS'
    expect_finding settings warning 'FARPAGE_SEVRERS' 'unset FARPAGE_SEVRERS'
    expect_finding settings failure 'needs 6 servers'
    eval "$FIX" | grep -q FARPAGE_REDUNDANCY
    FARPAGE_SEVRERS=x examine 0 --job-name --json
}

test_settings_that_only_a_job_refuses() {
    examine 1 -m 16M --fault-threads 64 --prefetch-pages 256
    expect_finding job failure "buffers would take"
}

test_a_fix_survives_any_file_name() {
    local name
    # shellcheck disable=SC2016 # It is part of the name.
    for name in 'it'\''s $(touch ran) "é".key' $'two\nlines\e[31m\xff\'.key'; do
        farpage keygen "$name" >/dev/null
        chmod o+r "$name"
        examine 0 --key-file "$name"
        expect_finding key warning 'open to every user'
        eval "$FIX"
        [[ $(stat -c %a "$name") == 600 && ! -e ran ]] || fail "'$FIX' went wrong"
    done
    run_job 1 farpage doctor --key-file $'no\e[2J.key'
    expect_text job.out '^failure +key '
    ! grep -q $'\e' job.out || fail "an escape got through"
}

test_a_missing_part() {
    copy_parts
    rm farpage-pager
    run_job 1 ./farpage doctor --json
    expect_finding parts failure 'farpage-pager'
}

test_an_installed_tree() {
    meson install -C "$BUILD_DIR" --no-rebuild --quiet --destdir "$PWD/my tools"
    run_job 0 "$(find "$PWD/my tools" -name farpage -type f -executable)" doctor --json
    expect_finding job ok ''
}

test_without_io_uring_or_the_kernels_features() {
    run_job 0 without io_uring farpage doctor --json
    expect_finding io_uring note 'plain sockets'
    expect_finding disk ok ''
    run_job 1 without uffd-features farpage doctor --json
    expect_finding kernel failure 'namely EVENT_REMAP, .*MOVE: boot Linux 6.8'
}

test_bad_arguments() {
    run_job 125 farpage doctor --jsno
    expect_one_line "unknown flag '--jsno': see .farpage doctor --help"
    run_job 125 farpage doctor node7
    expect_one_line "'node7'.*--servers"
    run_job 125 farpage doctor --json=yes
    expect_one_line "unknown flag '--json=yes'"
    run_job 125 sh -c 'farpage doctor --json >/dev/full'
    expect_one_line 'cannot print the findings: No space'
    run_job 0 farpage doctor --help
    expect_text job.out '--servers LIST'
}

run_tests "$@"
