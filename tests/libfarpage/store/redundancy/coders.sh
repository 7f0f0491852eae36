#!/bin/bash
# Whole jobs with each --coder. Two servers die after the last write, so the parities are needed.
# shellcheck source=pool.sh
source "$(dirname "$0")/pool.sh"

readonly FALLBACK="coding on the CPU instead of the GPU"
readonly STRIPE_DATA_BYTES=$((256 << 10))

simulate_gpu() {
    export FARPAGE_INTERNAL_GPU_MODULE=$BUILD_DIR/tests/libfarpage/coder/simulated-gpu.so
    export SIMULATED_GPU_JOURNAL=$PWD/journal
}

slices_coded() {
    stat --format %s journal
}

# usage: write_and_decode CODER
write_and_decode() {
    start_pool 6
    start_job farpage run -m 16M --servers "$(pool_list)" --redundancy 4+2 --coder "$1" \
        --log info --stats stats.json -- ballast 32 write pause:written check
    await_pause written
    await_full_redundancy
    kill_members 1 4
    resume written
    finish_job 0
    expect_far_mib 16
    expect_stats stats.json '.pages_rebuilt > 0'
}

# With the real module, where it is built.
test_cuda_without_a_gpu_warns_once() {
    local cause="cannot find a GPU"
    [[ -e $BUILD_DIR/farpage-cuda.so ]] || cause="farpage-cuda.so is not installed"
    CUDA_VISIBLE_DEVICES=-1 write_and_decode cuda
    expect_said 1 "$FALLBACK"
    expect_said 1 "$FALLBACK: $cause"
}

test_cuda_codes_through_the_module() {
    simulate_gpu
    write_and_decode cuda
    expect_said 0 "$FALLBACK"
    # Each stripe is two slices, and the last stripe may still be open.
    expect_stats stats.json "(.bytes_written / $STRIPE_DATA_BYTES - 1) * 2 <= $(slices_coded)"
}

# The count is odd, so half of a stripe's parities have been delivered when the GPU fails.
test_a_gpu_that_fails_in_mid_job_costs_no_byte() {
    simulate_gpu
    SIMULATED_GPU_LIFE=41 write_and_decode cuda
    expect_said 1 "$FALLBACK"
    expect_said 1 "$FALLBACK: the simulated GPU failed"
    (($(slices_coded) == 41)) || fail "the GPU coded $(slices_coded) slices"
}

test_auto_does_not_load_the_module_for_single_stripes() {
    simulate_gpu
    write_and_decode auto
    expect_said 0 "$FALLBACK"
    [[ ! -e journal ]] || fail "the module was loaded"
}

run_tests "$@"
