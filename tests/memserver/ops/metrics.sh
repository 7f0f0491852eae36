#!/bin/bash
# What a server says on --metrics-listen.
# shellcheck source=scraping.sh
source "$(dirname "$0")/scraping.sh"

# usage: shows EXTENDED_REGEX
shows() {
    scrape && grep -Eqx "farpage_memserver_$1" metrics.txt
}

expect_metrics() {
    local line
    for line; do
        shows "$line" || fail "no '$line' in: $(cat metrics.txt)"
    done
}

test_the_numbers_follow_a_job() {
    local labels='name="nightly",client="127\.0\.0\.1:[0-9]+"' lent
    start_watched_server --capacity 256M --quota 128M
    expect_metrics "capacity_bytes $((256 * MIB))" "quota_bytes $((128 * MIB))" 'lent_bytes 0' \
        'jobs 0' 'health\{state="up"\} 1' 'build_info\{version="[0-9.]+",protocol="2"\} 1'

    start_holder nightly
    expect_metrics 'jobs 1' 'lost_jobs 0' "job_presence\{$labels,state=\"connected\"\} 1"
    lent=$(sed -n 's/^farpage_memserver_job_held_bytes{.*} //p' metrics.txt)
    ((lent >= 24 * MIB)) || fail "the job holds only $lent bytes"
    resume held
    finish_job 0
    expect_paged stats.json
    await "the job's memory to come back" shows 'lent_bytes 0'
    expect_metrics 'jobs 0'
    ! grep -q nightly metrics.txt || fail "the job's series outlive it"

    farpage pool drain "$SERVER"
    expect_metrics 'health\{state="up"\} 0' 'health\{state="drained"\} 1'
    stop_server
}

test_the_manual_lists_every_metric() {
    start_watched_server
    scrape
    # shellcheck disable=SC2016 # The backquotes are Markdown's.
    diff <(sed -n 's/^# TYPE farpage_memserver_\([a-z_]*\) .*/\1/p' metrics.txt | sort) \
        <(sed -n 's/^| `\([a-z_]*\)[`{].*/\1/p' "$TESTS_DIR/../docs/reference/metrics.md" | sort)
}

# usage: expect_code HTTP_STATUS [CURL FLAG]... URL
expect_code() {
    local code
    code=$(fetch --output body.txt --write-out '%{http_code}' "${@:2}")
    [[ $code == "$1" ]] || fail "HTTP status $code, not $1, for: ${*:2}"
}

test_other_requests_are_refused() {
    start_watched_server
    expect_code 404 "http://$METRICS/"
    expect_text body.txt 'at /metrics'
    expect_code 405 --data x "http://$METRICS/metrics"
    expect_code 200 --head "http://$METRICS/metrics?a=b"
    expect_text body.txt '^Content-Type: text/plain; version=0\.0\.4'
    stop_server
}

# usage: expect_refusal ADDRESS EXTENDED_REGEX
expect_refusal() {
    run_job 125 farpage-memserver --listen 127.0.0.1:0 --capacity 8M --metrics-listen "$1"
    expect_output ''
    (($(wc -l <job.log) == 1)) || fail "not one line: $(cat job.log)"
    expect_text job.log "^farpage-memserver: --metrics-listen $2"
}

test_a_bad_address_is_one_line() {
    start_watched_server
    expect_refusal "$METRICS" "'$METRICS': .*already in use.*a free port"
    expect_refusal http://localhost:9407 "'http://localhost:9407': .*leave out the scheme"
    expect_refusal :9407 "':9407': the host is missing"
}

run_tests "$@"
