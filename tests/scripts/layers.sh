#!/bin/bash
# scripts/check-layers, on this tree and on small ones that break its rules.
# shellcheck source=../harness/harness.sh
source "$(dirname "$0")/../harness/harness.sh"
CHECK=$(realpath "$(dirname "$0")/../../scripts/check-layers")

make_tree() {
    mkdir -p libfarpage/{low,middle,high}
    printf '%s\n' libfarpage/low: 'libfarpage/middle: libfarpage/low' \
        'libfarpage/high: libfarpage/middle' >layers.txt
    touch libfarpage/{low,middle,high}/a.h
    echo '#include "low/a.h"' >libfarpage/high/a.c
    "$CHECK" .
}

expect_finding() {
    expect_status 1 "$CHECK" . 2>findings
    grep -qF "$1" findings || fail "it found: $(<findings)"
}

test_this_tree_keeps_the_rules() {
    "$CHECK"
}

test_an_include_against_the_layers() {
    local header
    make_tree
    for header in high/a.h ../middle/a.h; do
        echo "#include \"$header\"" >libfarpage/low/a.c
        expect_finding 'libfarpage/low/a.c:1: libfarpage/low may not include from'
    done
}

test_a_cycle_in_the_list() {
    make_tree
    sed -i '1s|$| libfarpage/high|' layers.txt
    expect_finding 'does not stand above it'
}

test_a_folder_that_is_not_listed() {
    make_tree
    mkdir libfarpage/new
    touch libfarpage/new/a.c
    expect_finding 'lacks this folder'
}

test_a_crowded_folder() {
    make_tree
    touch libfarpage/low/{1..25}.c
    expect_finding '26 source files'
}

run_tests "$@"
