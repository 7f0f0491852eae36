# shellcheck shell=bash
# What the benchmark scripts share. A script that sources it defines usage().
set -euo pipefail
repository=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
build=${BUILD_DIR:-$repository/build}

fail() {
    echo "${0##*/}: $*" >&2
    exit 125
}

# usage: check_arguments PATTERN ARGUMENT...
# The pattern is for the arguments, with spaces between them.
check_arguments() {
    [[ ${*:2} != @(-h|--help) ]] || { usage && exit; }
    [[ ${*:2} =~ ^($1)$ ]] || { usage >&2 && exit 125; }
}

# Puts the build on the PATH. At the exit, the directory goes, with the jobs and `programs`.
enter_scratch() {
    [[ -x $build/farpage ]] || fail "no farpage in '$build': build it, or set BUILD_DIR"
    build=$(realpath "$build") scratch=$(mktemp --directory) programs=()
    PATH=$build:$build/tests/e2e:$build/tests/libfarpage/recording:$PATH
    trap 'exec 2>/dev/null; kill -KILL $(jobs -p) "${programs[@]}" || true; wait; rm -rf "$scratch"' EXIT
    cd "$scratch"
}

# usage: listen COMMAND...
# Starts a server, and sets `server` and `server_pid`. Its output is in the file `ready`.
listen() {
    : >ready
    "$@" >ready &
    server_pid=$!
    until server=$(sed -n 's/^listening on //p' ready) && [[ $server ]]; do
        kill -0 $server_pid
        sleep 0.01
    done
}

# usage: tabulate TAB_STOPS FILTER [JQ_ARGUMENT]...
# Prints the rows that the filter makes of the array of values in the file `samples`.
tabulate() {
    jq --slurp --raw-output "${@:3}" '
        def hundredths: . * 100 | round / 100;
        def median: sort | (.[(length - 1) / 2 | floor] + .[length / 2 | floor]) / 2;
        def figure: if length == 0 then "-"
            else "\(median | hundredths) (\(min | hundredths)..\(max | hundredths))" end;
        '"$2 | @tsv" samples | expand --tabs "$1"
}
