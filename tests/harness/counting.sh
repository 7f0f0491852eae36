#!/bin/bash
# What scripts/test makes of tests whose cases end in different ways.
# shellcheck source=harness.sh
source "$(dirname "$0")/harness.sh"
HERE=$(realpath "$(dirname "$0")")
# shellcheck source=../../scripts/lib/cases.sh
source "$HERE/../../scripts/lib/cases.sh"

# usage: add_script NAME LINE...
add_script() {
    printf '%s\n' '#!/bin/bash' "source '$HERE/harness.sh'" "${@:2}" run_tests >"$1"
    chmod +x "$1"
    echo "test('$1', find_program('$1'))" >>meson.build
}

test_each_case_is_counted_as_it_ended() {
    echo "project('sample')" >meson.build
    echo "test('unit', find_program('$BUILD_DIR/tests/harness/sample-tests'),
        args: ['--filter', '!(*another_run)'])" >>meson.build
    add_script mixed 'test_a() { printf "no newline"; }' 'test_b() { skip "no tool" >log; }' \
        'test_c() { sh -c "echo no such call; exit 77"; }' 'test_d() { (skip "no room") || true; }'
    add_script broken 'test_a() { true; }' 'test_b() { false; }'
    add_script killed 'test_a() { true; }' 'test_b() { kill -KILL $$; }'
    add_script refused 'skip "not root"'
    meson setup build >log
    expect_status 2 meson test -C build >log

    list_cases build/meson-logs/testlog.json | LC_ALL=C sort >cases
    diff - cases <<'TEXT'
failed broken test_b
failed killed
passed broken test_a
passed killed test_a
passed mixed test_a
passed unit sample::runs
skipped mixed test_b: no tool
skipped mixed test_c: no such call
skipped mixed test_d: no room
skipped refused: not root
skipped unit sample::needs_a_device: there is no device
TEXT
}

run_tests "$@"
