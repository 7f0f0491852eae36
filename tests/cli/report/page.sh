#!/bin/bash
# The page of a real job, as Chromium shows it.
# shellcheck source=../../harness/harness.sh
source "$(dirname "$0")/../../harness/harness.sh"

HERE=$(realpath "$(dirname "$0")")
readonly HERE
PATH=$BUILD_DIR/tests/e2e:$PATH

# usage: expect_views JQ_CONDITION
expect_views() {
    expect_stats shown.json "[.light, .dark, .phone] | all($1)"
}

test_the_page_of_a_paging_job() {
    need chromium
    need python3
    start_server --capacity 256M
    mkdir '<img src=x>'
    farpage run --local-memory 16M --servers "$SERVER" --record job.rec --stats stats.json \
        --spill-dir '<img src=x>' -- \
        sh -c 'ballast 48 write check && ballast 32 write check' \
        '</title></style><script>document.write("ran")</script>' '"><img src=x>&amp;<!--' \
        "it's" $'\e[31m\xff' "$(printf 'long%.0s' {1..100})"
    expect_paged stats.json
    farpage report job.rec --html page.html --json >report.json
    "$HERE/browser.py" page.html >shown.json 2>browser.log || fail "$(cat browser.log)"

    expect_stats shown.json '.requests == 1 and .complaints == [] and .runs_scripts == false'
    expect_views '.shapes | keys == ["faults", "heat", "latency", "memory", "slowdown", "tiers",
        "traffic"]'
    expect_views '.shapes | del(.heat, .tiers) | all(. >= 2)'
    expect_views '.shapes.tiers > 0'
    expect_views '.shapes.heat > 0 and ([.regions[] | scan("^Process [0-9]+")] | unique | length) >= 2'

    # The shade runs up to the recorded budget.
    expect_views '.shaded.width > 20 and (.shaded.right - .recorded.x - .recorded.width / 2 | fabs) < 1'
    expect_views '.text | contains("cannot know any budget below its own 16 MiB")'

    expect_stats report.json '.command | contains("<script>") and contains("\"><img src=x>&amp;<!--")'
    local command
    command=$(jq .command report.json)
    expect_views ".facts.Command == $command and .title == \"farpage report: \" + $command"
    expect_views '.facts.Disk | endswith("/<img src=x>")'
    expect_views '.elements | any(IN("script", "img")) | not'

    expect_views '.clipped == 0 and .smallest_text >= 12'
    expect_stats shown.json '.light.paper != .dark.paper'
}

run_tests "$@"
