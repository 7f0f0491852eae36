#!/bin/bash
# A real Prometheus scrapes a server. Also the limits that keep the way free for it.
# shellcheck source=scraping.sh
source "$(dirname "$0")/scraping.sh"

find_prometheus_port() {
    PORT=$(ss --no-header --listening --tcp --numeric --processes |
        sed -n "s/.* 127\.0\.0\.1:\([0-9]*\) .*pid=$1,.*/\1/p")
    [[ $PORT ]]
}

start_prometheus() {
    cat >prometheus.yml <<YAML
scrape_configs:
  - job_name: farpage
    scrape_interval: 1s
    static_configs:
      - targets: ["$METRICS"]
YAML
    prometheus --config.file prometheus.yml --storage.tsdb.path storage \
        --web.listen-address 127.0.0.1:0 &>prometheus.log &
    end_with_test $!
    await "Prometheus to listen" find_prometheus_port $!
}

# usage: query PROMQL
# Fails until there is a result, which it leaves in result.json.
query() {
    fetch --get --data-urlencode "query=$1" "http://127.0.0.1:$PORT/api/v1/query" |
        jq --exit-status '.data.result | select(length > 0)' >result.json 2>/dev/null
}

test_a_name_with_quotes_and_a_newline_comes_back_whole() {
    local name=$'Zoë\'s "big" run\\n\\"} 1\nfarpage_memserver_jobs 99\r\t# \\'
    need prometheus
    start_watched_server --capacity 256M
    start_holder "$name"
    scrape
    promtool check metrics <metrics.txt

    start_prometheus
    await "a scrape" query farpage_memserver_job_held_bytes
    jq --exit-status --arg name "$name" "length == 1 and .[0].metric.name == \$name and
        .[0].metric.job == \"farpage\" and (.[0].value[1] | tonumber) >= 24 * $MIB" result.json ||
        fail "Prometheus has: $(cat result.json)"
    query 'up == 1' || fail "Prometheus counts the server as down"
    query 'count({__name__=~"farpage_memserver_.*"})'
    expect_stats result.json ".[0].value[1] == \"$(grep -vc '^#' metrics.txt)\""

    resume held
    finish_job 0
    expect_paged stats.json
    stop_server
}

test_a_name_that_is_not_utf8_costs_no_scrape() {
    need promtool
    start_watched_server --capacity 256M
    start_holder $'caf\xe9'
    scrape
    promtool check metrics <metrics.txt
    expect_text metrics.txt $'name="caf\xef\xbf\xbd"'
    resume held
    finish_job 0
}

test_silent_connections_neither_crowd_out_a_scrape_nor_stay() {
    local count silent first
    start_watched_server --capacity 256M
    for ((count = 0; count < 100; count++)); do
        exec {silent}<>"/dev/tcp/${METRICS/://}"
        first=${first-$silent}
    done
    fetch --fail --output metrics.txt --interface 127.0.0.2 "http://$METRICS/metrics"
    expect_status 0 timeout 60 cat <&"$first"
    stop_server
}

run_tests "$@"
