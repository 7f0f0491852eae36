#!/bin/bash
# The library as a user meets it: installed, found by pkg-config, and through its examples.
# shellcheck source=../../harness/harness.sh
source "$(dirname "$0")/../../harness/harness.sh"

EXAMPLES=$(realpath "$(dirname "$0")/../../../examples")

install_here() {
    ! is_sanitized || skip "a sanitized library needs a sanitized program"
    meson install -C "$BUILD_DIR" --no-rebuild --quiet --destdir "$PWD/root"
    PKG_CONFIG_PATH=$(dirname "$(find "$PWD/root" -name farpage.pc)")
    LD_LIBRARY_PATH=$(dirname "$PKG_CONFIG_PATH")
    export PKG_CONFIG_PATH LD_LIBRARY_PATH PKG_CONFIG_SYSROOT_DIR=$PWD/root
    read -ra flags < <(pkg-config --cflags --libs farpage)
}

test_c_and_cxx_programs_build_outside_the_checkout() {
    local warnings=(-Wall -Wextra -Wpedantic -Werror) flags
    install_here
    cp "$EXAMPLES/column_scan.c" "$EXAMPLES/../tests/libfarpage/objects/client.cc" .
    cc -std=c11 "${warnings[@]}" column_scan.c "${flags[@]}" -o scan
    c++ -std=c++11 "${warnings[@]}" client.cc "${flags[@]}" -o client
    [[ $(./scan) == "8388608 rows, $((8388608 * 8388607 / 2)) in all" ]] || fail "C: $(./scan)"
    ./client || fail "the C++ program failed"
}

test_it_exports_its_header_and_nothing_else() {
    local library=$BUILD_DIR/libfarpage.so
    readelf --dynamic "$library" >dynamic
    expect_text dynamic 'SONAME.*\[libfarpage\.so\.0\]'
    { grep -oP '^[a-z].*?\Kfarpage_\w+(?=\()' "$EXAMPLES/../libfarpage/include/farpage.h" |
        grep -v _visitor | sed 's/$/@@FARPAGE_0.1/' && echo FARPAGE_0.1; } | sort >declared
    nm --dynamic --defined-only --format just-symbols "$library" | sort | diff declared -
}

test_the_examples_page_to_a_server() {
    local node=0 total=0 step
    start_server --log debug
    export FARPAGE_SERVERS=$SERVER
    "$BUILD_DIR/examples/cache" >out
    expect_text out "^400000 requests, 200000 queries to the source, $((2 * (200000 * 20 + 1088890))) characters"
    expect_text server.log "; $((32 << 20)) bytes now lent"

    for ((step = 0; step < 100000; step++)); do
        total=$((total + node)) node=$(((node * 31 + step % 7 + 1) % 300000))
    done
    "$BUILD_DIR/examples/graph_walk" >out
    expect_text out " add up to $total\$"
}

run_tests "$@"
