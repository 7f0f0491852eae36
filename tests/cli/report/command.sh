#!/bin/bash
# `farpage report` on recordings of real jobs.
# shellcheck source=../../harness/harness.sh
source "$(dirname "$0")/../../harness/harness.sh"

RECORDINGS=$(realpath "$(dirname "$0")/../../libfarpage/recording")
PATH=$BUILD_DIR/tests/e2e:$PATH

# usage: record_paging [ARGUMENT]...
record_paging() {
    start_server --capacity 256M
    farpage run --local-memory 16M --servers "$SERVER" --record job.rec --stats stats.json -- \
        sh -c 'ballast 32 write check' "$@"
    expect_paged stats.json
}

# usage: expect_error STATUS EXTENDED_REGEX ARGUMENT...
expect_error() {
    expect_status "$1" farpage report "${@:3}" >printed 2>error
    expect_text error "^farpage: .*$2"
    (($(wc --lines <error) == 1)) || fail "more than one line: $(cat error)"
    [[ ! -s printed ]] || fail "it printed a report all the same: $(cat printed)"
}

# Undoes the wrapping of lines.
summarise() {
    farpage report "$@" | tr '\n' ' ' >summary
}

test_a_paging_job() {
    record_paging $'<script>\e[2J\e]0;title\a\r\xff\xc2\x9b'
    farpage report --json job.rec >report.json
    jq --slurp '{report: .[0], stats: .[1]}' report.json stats.json >both.json
    expect_stats both.json 'map_values({budget_bytes, faults, demand_fetches, pages_fetched,
        pages_prefetched, prefetches_used, pages_written, bytes_written, peak_server_bytes,
        peak_spilled_bytes, peak_compressed_bytes}) | .report == .stats'
    expect_stats both.json '.report.peak_far_bytes <= .stats.peak_far_bytes'
    expect_stats both.json '.report.fault_p50_us / .stats.fault_p50_us | . > 0.8 and . < 1.25'
    expect_stats report.json '.schema_version == 1 and .whole and .verdict != "fits" and
        .traced_seconds == .seconds and .unknown_below_bytes == 16777216 and
        .curve[0].budget_bytes == 16777216 and .curve[0].pages_fetched == .pages_fetched and
        .curve[0].slowdown > .curve[-1].slowdown and .curve[-1].pages_fetched == 0'

    summarise job.rec
    expect_text summary "Servers +tcp://$SERVER Disk +/.* Budget +16 MiB"
    expect_text summary 'Peak stored +[0-9.]+ MiB on servers Peak'
    expect_text summary 'cannot know any budget below its own 16 MiB'
    expect_text summary 'ballast 32 write check.*<script>\\x1b\[2J\\x1b\]0;title\\x07'
    ! grep -E 'cut short|thinned|was traced' summary || fail "a whole recording has a caveat"
    ! LC_ALL=C grep '[^[:print:]]' summary report.json || fail "a control character got through"
}

test_a_job_on_the_disk() {
    local directory=$'<b>%s\e[2J\xff'
    mkdir "$directory"
    farpage run --local-memory 16M --spill-dir "$directory" --record job.rec -- ballast 32 write check
    farpage report --json job.rec >report.json
    expect_stats report.json '(.spill_dir | endswith("/<b>%s\\x1b[2J\\xff")) and .servers == "" and
        .peak_spilled_bytes >= 16 * 1048576 and .peak_server_bytes == 0'
    summarise job.rec --html page.html
    expect_text summary 'Servers +none Disk +/.*Peak stored +[0-9.]+ MiB on disk'
    expect_text page.html '/&#60;b&#62;%s\\x1b'
    ! grep embedded summary page.html || fail "the disk is called the embedded store"
    ! LC_ALL=C grep $'[\e\xff]' summary page.html || fail "the directory's name is not text"

    farpage run --local-memory 16M --spill-dir none --record job.rec -- ballast 32 write check
    summarise job.rec
    expect_text summary 'none: the embedded store Budget .*Peak stored +[0-9.]+ MiB compressed in'
}

test_a_job_that_overflows_its_server() {
    start_server --capacity 8M
    farpage run --local-memory 16M --servers "$SERVER" --record job.rec -- ballast 48 write check
    summarise job.rec
    expect_text summary 'MiB on servers, [0-9.]+ MiB on disk .*no server could take'
}

# The JSON beside it is what the release that wrote it reported, less the predictions.
test_a_recording_from_before_the_tiers_opens_whole() {
    local sample=$RECORDINGS/before-tiers
    farpage report --json "$sample.rec" >report.json
    jq --slurp . report.json "$sample.json" >both.json
    expect_stats both.json '.[0] + .[1] == .[0] and (.[0] | .whole and .spill_dir == "" and
        .curve[0].pages_fetched == .pages_fetched and
        [.peak_server_bytes, .peak_spilled_bytes, .peak_compressed_bytes] == [null, null, null])'
    summarise "$sample.rec" --html page.html
    expect_text summary 'none: the embedded store'
    expect_text page.html 'older than the tiers'
}

test_a_shell_can_read_the_command_back() {
    # shellcheck disable=SC2016 # They are words of the command.
    local words=(true --size=50% 'a  b' '' "it's" '$(touch ran) *' $'é \'\\x41\n\xffa' '\n') again
    farpage run --record job.rec -- "${words[@]}"
    farpage report --json job.rec | jq --raw-output .command >line
    expect_text line "^true --size=50% 'a  b' '' .* [$]'é "
    eval "again=($(<line))"
    [[ ${again[*]@Q} == "${words[*]@Q}" ]] || fail "other words come of $(<line)"

    farpage run --record job.rec -- true "$(printf '日%.0s' {1..1000})" last
    farpage report --json job.rec >report.json
    expect_stats report.json '.command == "true \u0027" + "日" * 339'
}

test_jobs_that_fit() {
    local job
    for job in true 'ballast 24 write check'; do
        farpage run --local-memory 256M --record job.rec -- sh -c "$job"
        summarise job.rec --html page.html
        expect_text summary 'This job fitted its budget\.'
        expect_text page.html '</html>'
        farpage report --json job.rec >report.json
        expect_stats report.json '.verdict == "fits" and [.curve[].slowdown] == [1] and
            .peak_far_bytes == 0 and .compression_ratio == null'
    done
}

test_recordings_in_bad_shape() {
    record_paging
    local size
    size=$(stat --format %s job.rec)

    head --bytes $((size - 5)) job.rec >short.rec
    summarise short.rec --html page.html
    expect_text summary 'Ran for +at least .*was cut short'
    expect_text page.html 'was cut short'

    cp page.html kept.html
    cp job.rec damaged.rec
    printf 'not what was recorded' | dd of=damaged.rec bs=1 seek=40 conv=notrunc status=none
    expect_error 125 "'damaged.rec'.*damaged" damaged.rec --html page.html
    cp job.rec large.rec
    truncate --size 65M large.rec
    expect_error 125 "'large.rec'.*64 MiB" large.rec --html page.html
    expect_error 125 "'stats.json'.*not a .*recording" stats.json --html page.html
    expect_error 125 "'missing.rec'.*No such file" missing.rec --html page.html
    cmp page.html kept.html || fail "a report that failed changed the page"
}

test_pages_that_cannot_be_written() {
    farpage run --record job.rec -- true
    cp job.rec kept.rec
    ln job.rec hard
    ln --symbolic job.rec soft
    local page
    for page in job.rec "$PWD/job.rec" hard soft; do
        expect_error 125 "'$page' is the recording itself" job.rec --html "$page"
    done
    expect_error 125 "'page.html'" --html job.rec page.html
    cmp job.rec kept.rec || fail "the recording has changed"

    expect_error 1 "'absent/page.html' \(No such file" job.rec --html absent/page.html
    expect_error 1 "'/dev/full' \(No space" job.rec --html /dev/full
    expect_status 1 farpage report job.rec >/dev/full 2>error
    expect_text error 'cannot print the summary: No space'
}

test_arguments() {
    farpage report --help >help
    expect_text help '^usage: farpage report'
    expect_error 125 'no recording is named'
    expect_error 125 "'page.html' is one file too many" job.rec page.html
    expect_error 125 "no value after '--html'" job.rec --html
    expect_error 125 "--html '--json': expected a file" job.rec --html --json
    expect_error 125 "unknown flag '--svg'" --svg job.rec
}

run_tests "$@"
