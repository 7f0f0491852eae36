#!/bin/bash
# `farpage-bench codes` times every coder that is at hand.
# shellcheck source=fixture.sh
source "$(dirname "$0")/fixture.sh"

test_codes() {
    farpage-bench codes --chunk 4K --batch 100K --seconds 1ms --repeats 2 "${FILES[@]}" >table
    expect_text table '^8\+2 encode +[0-9]'
    expect_stats out.json '[.results[].cpu_over_bare.samples | length] == [range(8) | 2]'
    if [[ $(ldd "$BUILD_DIR/farpage-bench") == *libJerasure* ]]; then
        expect_stats out.json 'all(.results[]; .cpu_over_jerasure.median > 0)'
    fi
    expect_svg_text 'raid6 decode'
}

test_codes_finds_the_gpu_module_beside_it() {
    local codes=(./farpage-bench codes --codes 10+4 --chunk 4K --batch 100K --seconds 1ms --repeats 1)
    cp "$BUILD_DIR/farpage-bench" .
    "${codes[@]}" >table 2>progress
    expect_text progress 'leaving out the GPU: farpage-cuda.so is not installed'
    cp "$BUILD_DIR/tests/libfarpage/coder/simulated-gpu.so" farpage-cuda.so
    "${codes[@]}" --json out.json >table
    expect_stats out.json '.settings.gpu == "simulated" and
        all(.results[]; .gpu_gb_per_second.median > 0 and .kernel_gb_per_second.median > 0)'
}

run_tests "$@"
