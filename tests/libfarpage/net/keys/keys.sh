#!/bin/bash
# Keys as users make them, pass them, and get them wrong.
# shellcheck source=../../../e2e/job.sh
source "$(dirname "$0")/../../../e2e/job.sh"

start_keyed_server() {
    [[ -e pool.key ]] || farpage keygen pool.key
    start_server --key-file pool.key "$@"
}

test_keygen_writes_a_new_private_key_whatever_the_umask() {
    local mask
    for mask in 000 777; do
        run_job 0 bash -c "umask $mask && exec farpage keygen $mask.key"
        expect_silence
        [[ $(stat -c %a $mask.key) == 600 ]] || fail "mode $(stat -c %a $mask.key)"
        expect_text $mask.key '^farpage-key 1 [0-9a-f]{64}$'
    done
    ! cmp -s 000.key 777.key || fail "two keys are the same"
    run_job 0 farpage keygen --help
    expect_text job.out '^usage: farpage keygen FILE'
}

test_keygen_overwrites_nothing_and_leaves_nothing_half_written() {
    echo precious >old.key
    ln -s target dangling.key
    run_job 125 farpage keygen old.key
    expect_one_line "'old.key' exists"
    run_job 125 farpage keygen dangling.key
    expect_one_line "'dangling.key' exists"
    [[ $(<old.key) == precious && ! -e target ]] || fail "something was written"
    run_job 125 farpage keygen absent/pool.key
    expect_one_line "cannot write 'absent/pool.key'"
    run_job 125 farpage keygen
    expect_one_line "name one new file"

    local said
    said=$(prlimit --fsize=100 farpage keygen cut.key 2>&1) && fail "a part of a key counts"
    [[ $said == *"File too large"* && ! -e cut.key ]] || fail "after '$said': $(ls)"
}

# usage: expect_refusal EXTENDED_REGEX [KEY_FILE]
expect_refusal() {
    local settings=("FARPAGE_SERVERS=$SERVER" "FARPAGE_KEY_FILE=${2-}")
    run_job 125 farpage run --servers "$SERVER" ${2:+--key-file "$2"} -- touch started
    expect_one_line "$1"
    run_job 125 env "${settings[@]}" LD_PRELOAD="$SHIM" touch started
    expect_one_line "$1"
    [[ ! -e started ]] || fail "the program started"
    run_job 125 env "${settings[@]}" farpage pool drain "$SERVER"
    expect_one_line "$1"
    run_job 125 env "${settings[@]}" farpage pool status --server-timeout 60s
    cat job.out job.log >said
    expect_text said "$1"
}

test_a_wrong_or_missing_key_gives_125_and_says_so() {
    start_keyed_server
    farpage keygen other.key
    expect_refusal "wrong key for server $SERVER; .*--key-file" other.key
    expect_refusal "server $SERVER needs the pool's key.*--key-file"
    expect_refusal "--key-file '.*absent.key': cannot read it" absent.key
    sed 's/key 1/key 2/' pool.key >later.key
    expect_refusal "later.key': that key file has version 2" later.key
    expect_text server.log "refused 127.0.0.1:[0-9]+: it has the wrong key"
    run_job 0 farpage pool status --server-timeout 60s --key-file pool.key "$SERVER"
    expect_text job.out ' up$'

    start_server
    expect_refusal "server $SERVER has no key" pool.key
}

test_a_key_lets_a_server_listen_beyond_loopback() {
    start_keyed_server --listen 0.0.0.0:0
    run_job 0 farpage run --servers "127.0.0.1:${SERVER##*:}" --key-file pool.key -- true
}

test_a_relative_key_outlives_its_file_and_directory() {
    start_keyed_server --log info
    printf '\xef\xbb\xbf%s\r\n' "$(sed 's/$/\r/' pool.key)" >mailed.key
    chmod 640 mailed.key
    run_job 0 env LD_PRELOAD="$SHIM" FARPAGE_LOCAL_MEMORY=16M FARPAGE_SERVERS="$SERVER" \
        FARPAGE_KEY_FILE=mailed.key FARPAGE_STATS=stats.json \
        bash -c 'rm mailed.key && cd / && ballast 32 write check'
    expect_silence
    expect_paged stats.json
    expect_text server.log "named 'bash'"
}

test_a_key_that_everyone_can_read_gets_a_warning() {
    start_keyed_server
    chmod 644 pool.key
    run_job 0 farpage run --servers "$SERVER" --key-file pool.key -- true
    expect_one_line "pool.key' is open to every user"
}

test_a_job_has_its_programs_name_or_the_one_given() {
    start_server --log info
    run_job 0 farpage run --servers "$SERVER" -- /usr/bin/env
    expect_text server.log "named 'env'"
    ! grep -q FARPAGE_INTERNAL_PROGRAM job.out || fail "the program inherits the name"
    run_job 0 farpage run --servers "$SERVER" --job-name $'a "b"\n\e[2J' -- true
    expect_text server.log 'named .a "b"\\x0a\\x1b\[2J.$'
}

test_a_drain_names_a_job_whose_name_is_not_utf8() {
    start_keyed_server
    farpage run -m 16M --servers "$SERVER" --key-file pool.key --job-name $'caf\xe9\n' -- \
        ballast 32 write pause:held >/dev/null &
    local holder=$!
    end_with_test $holder
    await "the job" test -s held.paused
    expect_status 1 farpage pool drain --json --key-file pool.key "$SERVER" >drain.json 2>drain.log
    resume held
    wait $holder
    expect_stats drain.json '.error | contains("(caf?\n) cannot leave")'
    expect_text drain.log '\(caf.\\x0a\) cannot leave'
}

test_a_job_with_a_key_follows_a_drain() {
    start_keyed_server
    local drained=$SERVER
    start_keyed_server
    start_job farpage run -m 16M --servers "$drained,$SERVER" --key-file pool.key \
        --stats stats.json -- ballast 48 write pause:far check
    await_pause far
    farpage pool status --server-timeout 60s --json --key-file pool.key "$drained" >status.json
    expect_stats status.json '.servers[0].lent_bytes > 0'
    FARPAGE_KEY_FILE=pool.key farpage pool drain "$drained"
    resume far
    finish_job 0
    expect_paged stats.json
}

run_tests "$@"
