#!/bin/bash
# `farpage top` on a real terminal: a tmux of the test's own.
# shellcheck source=watching.sh
source "$(dirname "$0")/watching.sh"

need tmux

terminal() {
    LC_ALL=C.UTF-8 tmux -u -f /dev/null -S "$PWD/tmux.socket" "$@"
}

# usage: start_top COLUMNS ROWS COMMAND...
# When the command ends, its status is in top.status, and the terminal's modes are in stty.after.
start_top() {
    rm -f top.status
    # shellcheck disable=SC2016 # For the inner shell.
    terminal new-session -d -x "$1" -y "$2" bash -c 'trap : INT; stty -g >stty.before
        "$@"; status=$?; stty -g >stty.after; echo $status >top.status; read -r' - "${@:3}"
    end_with_test "$(terminal display-message -p '#{pid}')"
}

# usage: screen_has GREP_ARGUMENT...
screen_has() {
    terminal capture-pane -p >screen
    LC_ALL=C.UTF-8 grep -q "$@" screen
}

await_screen() {
    local deadline=$((SECONDS + 30))
    until screen_has "$@"; do
        ((SECONDS < deadline)) || fail "no $* on the screen: $(cat screen)"
        sleep 0.05
    done
}

expect_end() {
    await "top to end" test -s top.status
    [[ $(<top.status) == "$1" ]] || fail "status $(<top.status): $(terminal capture-pane -p)"
    cmp stty.before stty.after || fail "the terminal's modes are not restored"
    [[ $(terminal display-message -p '#{alternate_on}#{cursor_flag}') == 01 ]] ||
        fail "the screen is not restored"
    expect_no_reports
}

# usage: resize COLUMNS ROWS
resize() {
    terminal resize-window -x "$1" -y "$2"
}

test_a_paging_job_loses_a_server() {
    start_pool 2
    start_paging_job --servers "$POOL" --redundancy mirror
    start_top 80 24 farpage top --interval 200ms --pid "$JOB_PID"
    await_screen -E "^ *$JOB_PID +[0-9.]+ MiB +32 MiB +[0-9.]+ MiB +[1-9][0-9]*( +[0-9.]+ [um]s){2}( +[0-9]+%){2}$"
    await_screen -Fx "  sh pages $HOSTILE_SHOWN"
    await_screen -E '^  [0-9.]+ MiB in all: [0-9.]+ MiB pager, [0-9.]+ [KM]iB unpaged [(]'
    await_screen -E '^  [0-9.]+ MiB on servers, [0-9.]+ [KMi]*B on disk in /'
    await_screen -Fx "  mirror   up tcp://${ADDRESSES[0]}   up tcp://${ADDRESSES[1]}"
    [[ $(terminal display-message -p '#{pane_title}') != *owned* ]] || fail "an escape has worked"

    kill_server_of_paging_job 1
    await_screen -Fx "  degraded mirror   lost tcp://${ADDRESSES[1]}   up tcp://${ADDRESSES[0]}"
    cat screen

    resize 180 24
    await_screen -E 'PREFETCH  COMMAND$'
    await_screen -E "^ *$JOB_PID .*  sh pages [$]'<script>.*日本'$"
    # The edge falls in the middle of a wide character.
    resize 77 24
    await_screen -E '\\x9b…$'
    resize 1 1
    resize 2 2
    await_screen -Fx 'f…'
    resize 26 10
    await_screen -E '^ *PID +LOCAL +FAR$'
    await_screen -Fx "  sh pages \$'<script>aler…"
    await_screen -E '^  lost tcp://127'
    cat screen

    finish_paging_job
    await_screen -F 'No job with'
    terminal send-keys q
    expect_end 0
}

test_a_stopped_pager_and_an_ascii_locale() {
    start_job farpage run -m 32M --log info --spill-dir none -- env -u 日本 sh -c 'ballast 1 pause:idle'
    await_pause idle
    start_top 80 24 env LC_ALL=C farpage top --interval 100ms --pid "$JOB_PID"
    await_screen -F "env -u '??' sh"
    end_with_test "$(pager_pid)"
    freeze "$(pager_pid)"
    await_screen -Fx "  pager $(pager_pid) does not answer"
    kill -CONT "$(pager_pid)"
    await_screen -Fx '  embedded store'
    terminal send-keys C-c
    expect_end 0
    resume idle
    finish_job 0
}

test_a_job_on_the_disk() {
    mkdir $'\e[2J%n'
    start_job farpage run -m 32M --spill-dir $'\e[2J%n' -- ballast 48 write pause:full
    await_pause full
    start_top 200 24 farpage top --interval 100ms --pid "$JOB_PID"
    await_screen -E '^  [0-9.]+ [KMi]*B compressed in memory, [0-9.]+ MiB on disk in /.*/\\x1b\[2J%n$'
    ! grep embedded screen || fail "the disk is called the embedded store"
    terminal send-keys q
    expect_end 0
    resume full
    finish_job 0
}

test_more_jobs_than_rows() {
    start_impostor mute 10
    start_top 80 10 farpage top --pid "$JOB_PID"
    await_screen -F '10 jobs'
    await_screen -F 'lines 1-7 of 29'
    terminal send-keys Up Down NPage
    await_screen -F 'lines 9-15 of 29'
    terminal send-keys End Down Up
    await_screen -F 'lines 22-28 of 29'
    resize 80 40
    await_screen -Fx 'q quits'
    (($(grep -c 'does not answer' screen) == 10)) || fail "$(cat screen)"
    terminal send-keys q
    expect_end 0
}

test_jobs_are_found_as_they_come_and_go() {
    unshare --net true || skip "no network namespace can be made"
    start_top 80 24 unshare --net sh -c 'echo $$ >top.pid; exec farpage top --interval 100ms'
    await_screen -F 'No jobs are running'
    start_job nsenter --net --target "$(<top.pid)" farpage run -m 32M -- ballast 1 pause:idle
    await_pause idle
    await_screen -Fx '  ballast 1 pause:idle'
    resume idle
    finish_job 0
    await_screen -F 'No jobs are running'
    terminal send-keys q
    expect_end 0
}

test_a_terminal_that_goes_without_a_signal() {
    start_top 80 24 setsid --wait sh -c "echo \$\$ >top.pid; exec farpage top --pid $$"
    await_screen -F 'q quits'
    end_with_test "$(<top.pid)"
    terminal kill-server
    await "top to end" has_ended "$(<top.pid)"
}

test_terminals_that_cannot_draw() {
    for type in dumb no-such-type; do
        start_top 200 24 env TERM=$type farpage top --pid $$
        expect_end 1
        await_screen -F "farpage: cannot draw on a terminal of type '$type'"
    done
}

run_tests "$@"
