#!/bin/bash
# Bash completion, loaded by the real bash-completion.
# shellcheck source=help.sh
source "$(dirname "$0")/help.sh"

COMPLETE=$(realpath "$(dirname "$0")/complete-line")
export LC_ALL=C

set_up() {
    local name
    [[ -f /usr/share/bash-completion/bash_completion ]] || skip "bash-completion is not installed"
    export BASH_COMPLETION_USER_DIR=$PWD/user
    for name in farpage farpage-bench farpage-memserver; do
        install -D "$PACKAGING/completion.bash" "user/completions/$name.bash"
    done
}

# usage: expect_offers LINE [WORD]...
expect_offers() {
    "$COMPLETE" "$1" >offers 2>&1
    [[ $(<offers) == "$(printf '%s\n' "${@:2}" | sort -u)" ]] || fail "'$1' offers: $(<offers)"
}

test_every_command_and_flag() {
    local program words flags
    set_up
    for program in farpage farpage-bench farpage-memserver; do
        commands_under $program
    done >commands
    while read -ra words; do
        mapfile -t flags < <(flags_of "${words[@]}")
        [[ ${words[*]} != 'farpage slurm' ]] ||
            mapfile -t -O ${#flags[@]} flags < <(flags_of farpage run | grep -vxE -- '--(servers|key-file)')
        expect_offers "${words[*]} --" --help "${flags[@]}"
    done <commands
    expect_offers 'farpage ke' keygen
    expect_offers 'farpage pool ' drain status
    expect_offers 'farpage-bench c' calls codes
}

test_values() {
    set_up
    touch pool.key 'pool two.key'
    expect_offers 'farpage run --redundancy ' mirror none
    expect_offers 'farpage run --servers node7:7407 --log=d' debug
    mkdir nook
    touch notes
    expect_offers 'farpage run --spill-dir no' none nook
    expect_offers 'farpage doctor --max-sp' --max-spill
    expect_offers 'farpage run -m '
    expect_offers 'farpage-memserver --no-auth --queue p' per-worker
    expect_offers 'farpage pool status --key-file po' pool.key 'pool two.key'
    expect_offers 'farpage keygen pool.' pool.key
}

test_the_program_gets_its_own_completion() {
    set_up
    expect_offers 'farpage run -m 1G sha256s' sha256sum
    expect_offers 'farpage run --log=info --servers a:1 -- sort --buffer' --buffer-size=
    expect_offers 'farpage slurm -m 1G --capacity 4G sha256s' sha256sum
    expect_offers 'farpage-bench sweep --loopback -- farpage po' pool
}

test_nothing_that_is_typed_is_run() {
    set_up
    "$COMPLETE" 'farpage run touch ran ' >/dev/null
    "$COMPLETE" 'farpage keygen ran -' >/dev/null
    # shellcheck disable=SC2016 # The dollar sign is what the user typed.
    "$COMPLETE" 'farpage run --log $(>ran)' >/dev/null
    expect_offers 'farpage nonsense -'
    [[ ! -e ran ]] || fail "completion ran a part of the line"
}

run_tests "$@"
