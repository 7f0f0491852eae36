# shellcheck shell=bash
# Crashes paged programs, and reads their cores.

# shellcheck source=tests/e2e/job.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../../e2e/job.sh"

PATH=$BUILD_DIR/tests/libfarpage/job/coredump:$PATH
declare -rx ABORTED=134 SEGFAULTED=139
STORE=()

# usage: start_crasher STEP...
# CORE_KIB is its `ulimit -c`.
start_crasher() {
    start_job bash -c "ulimit -Sc ${CORE_KIB:-unlimited} && exec \"\$@\"" - \
        farpage run --local-memory 16M --log "${LOG:-warn}" "${STORE[@]}" -- crasher "$@"
}

# usage: crash STATUS STEP...
crash() {
    rm -f core*
    start_crasher "${@:2}"
    finish_job "$1"
}

# usage: expect_pages EXTENDED_REGEX CORE
expect_pages() {
    (($# == 2)) || fail "not one core: ${*:2}"
    read-core "$2" <where >pages || fail "'$2' is no core"
    expect_text pages "^$1\$"
}

expect_whole() {
    expect_pages 'right [0-9]+ absent 0 wrong 0' "$@"
    [[ $(stat -c %a "$1") == 600 ]] || fail "'$1' has mode $(stat -c %a "$1")"
}

expect_part() {
    expect_pages 'right [0-9]+ absent [1-9][0-9]* wrong 0' "$@"
}

expect_no_core() {
    ! compgen -G 'core*' || fail "there is a core"
}

# usage: ask_gdb CORE
ask_gdb() {
    gdb -nx -batch -iex 'set debuginfod enabled off' -ex 'print *far_value' -ex backtrace \
        -ex 'thread apply all backtrace' "$(command -v crasher)" "$1" >gdb.out 2>&1 || true
}

expect_gdb_to_find_far_value() {
    ask_gdb "$1"
    expect_text gdb.out '= 271828$'
    expect_text gdb.out '^#0 .*write_to_null'
    expect_text gdb.out '^#[0-9]+ .* in main '
}
