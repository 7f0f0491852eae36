#!/bin/bash
# The scripts of bench/experiments run.
# shellcheck source=fixture.sh
source "$(dirname "$0")/fixture.sh"

SCRIPTS=$(realpath "$(dirname "$0")/../../bench")

test_disk_scan() {
    need_disk
    "$SCRIPTS/experiments/disk-scan" --build "$BUILD_DIR" --heap 48 --local 34 --repeats 2 --seconds 50ms >table
    expect_text table '^scan / disk, % +[0-9]'
    expect_status 125 "$SCRIPTS/experiments/disk-scan" --build "$BUILD_DIR" --dir /dev/shm 2>refusal
    expect_text refusal 'it is in memory'
}

run_tests "$@"
