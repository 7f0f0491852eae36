# shellcheck shell=bash
# Runs `farpage doctor --json`, and looks at what it found.

# shellcheck source=tests/e2e/job.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../e2e/job.sh"

# usage: expect_finding CHECK VERDICT TEXT_REGEX [FIX]
# Sets FIX to the command that came with it.
expect_finding() {
    local found
    found=$(jq --exit-status --raw-output --arg check "$1" --arg verdict "$2" --arg text "$3" '
        first(.findings[] | select(.check == $check and .verdict == $verdict and
                                   (.text | test($text)))) | .fix // ""' job.out) ||
        fail "no $2 for $1 that says '$3': $(cat job.out)"
    FIX=$found
    [[ $FIX == "${4-$FIX}" ]] || fail "the fix for $1 is '$FIX', not '$4'"
}

# Copies the parts to where every user can run them.
copy_parts() {
    cp "$BUILD_DIR"/farpage{,-doctor,-pager} "$SHIM" .
    chmod -R a+rwX .
}
