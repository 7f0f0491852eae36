# shellcheck shell=bash
# Finds the cases in Meson's log. To Meson, a test passes even if most of its cases were skipped.

# Criterion names its cases, and why it skipped them, only in a report.
export CRITERION_OUTPUTS=tap:-

# usage: list_cases LOG
# Prints "passed NAME", "failed NAME" or "skipped NAME: REASON" for each.
list_cases() {
    jq --raw-output --from-file "$(dirname "${BASH_SOURCE[0]}")/cases.jq" "$1"
}
