#!/bin/bash
# `farpage-bench floor` times each step.
# shellcheck source=fixture.sh
source "$(dirname "$0")/fixture.sh"

test_floor() {
    farpage-bench floor --pages 64 --repeats 2 "${FILES[@]}" >table
    expect_text table '^tcp-fault +[0-9]'
    expect_stats out.json '[.results[] | select(.name | IN("fault", "tcp-fault", "copy-64")) |
        .cost_us | .min > 0 and .min <= .median and .median <= .max and (.samples | length) == 2]
        == [true, true, true]'
    expect_svg_text copy-64
}

run_tests "$@"
