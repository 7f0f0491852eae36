# shellcheck shell=bash
# Takes commands from the manual's pages. Source harness.sh first.

CHECKOUT=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")

# Prints which test runs this line of a page.
runner_of() {
    case $1 in
    sudo\ * | scripts/package) echo packages ;; # tests/packaging/tree-builds.sh
    scripts/demo) echo demo ;;                  # Likewise
    scripts/test) echo ci ;;                    # .ci/run
    sbatch\ *) echo slurm ;;                    # tests/cli/slurm/slurm.sh
    *) echo manual ;;                           # commands.sh
    esac
}

# usage: commands_for RUNNER PAGE
# A command is one line of a block marked `sh`. A block of any other kind would escape the tests.
commands_for() {
    local line in_block=0 count=0
    while IFS= read -r line; do
        if [[ $line == '```sh' ]]; then
            in_block=1
        elif [[ $line == '```' ]] && ((in_block)); then
            in_block=0
        elif ((!in_block)); then
            [[ $line != @('```'|'    ')* ]] || fail "$2 has code that is not marked sh: $line"
        elif [[ $(runner_of "${line%%  *}") == "$1" ]]; then
            echo "$line"
            count=$((count + 1))
        fi
    done <"$2"
    ((count > 0)) || fail "$2 has no command for the $1 test"
}

# Makes this directory look like the checkout, and python3 the system's.
use_the_example() {
    /usr/bin/python3 -c 'import numpy' 2>/dev/null || skip "python3-numpy is not installed"
    mkdir bin
    ln -s /usr/bin/python3 bin/
    PATH=$PWD/bin:$PATH
    cp --recursive "$CHECKOUT/examples" .
}
