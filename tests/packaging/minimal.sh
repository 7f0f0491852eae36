#!/bin/bash
# A build with every optional feature off needs none of their libraries, and works.
# shellcheck source=../harness/harness.sh
source "$(dirname "$0")/../harness/harness.sh"

CHECKOUT=$(realpath "$(dirname "$0")/../..")

expect_no_optional_library() {
    # Other libraries may load these themselves, so only what farpage asks for counts.
    find build -maxdepth 1 -type f -executable -exec readelf --dynamic {} + | grep NEEDED >libraries
    expect_text libraries libibverbs
    ! grep -Ei 'microhttpd|ncurses|tinfo|systemd|cuda|jerasure' libraries || fail "one is linked"
    meson introspect --installed build >installed
    expect_text installed farpage-memserver
    ! grep -Eo '[^"]*(farpage-top|[.]service)"' installed || fail "that would be installed"
}

expect_refusals() {
    expect_status 125 build/farpage top 2>said
    expect_text said '-Dtop=enabled'
    expect_status 125 timeout 10 build/farpage-memserver --listen 127.0.0.1:0 \
        --metrics-listen 127.0.0.1:0 2>said
    expect_text said '--metrics-listen .*-Dmetrics=enabled'
}

expect_paging() {
    head -c 64M /dev/urandom >data
    build/farpage run -m 16M --stats stats.json -- dd if=data of=copy bs=64M iflag=fullblock status=none
    cmp data copy
    expect_paged stats.json
}

test_without_optional_features() {
    chmod 755 . # Some of its tests run the build as another user.
    meson setup build "$CHECKOUT" -Dauto_features=disabled -Dtests=enabled -Dwerror=true >log ||
        fail "$(tail log)"
    ninja -C build --quiet
    expect_no_optional_library
    expect_refusals
    expect_paging
    # Its tests must find none of the full build's programs.
    PATH=${PATH#"$BUILD_DIR:"} meson test -C build --print-errorlogs --suite unit --suite e2e
}

run_tests "$@"
