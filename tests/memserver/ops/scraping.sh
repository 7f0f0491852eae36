# shellcheck shell=bash
# A server with metrics, and a paged job on it.

# shellcheck source=tests/e2e/job.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../e2e/job.sh"

# Sets METRICS too. Arguments go to the server.
start_watched_server() {
    need curl
    start_server --metrics-listen 127.0.0.1:0 "$@"
    METRICS=$(sed -n 's/^metrics on //p' server.??????)
}

# usage: fetch [CURL FLAG]... URL
fetch() {
    curl --disable --noproxy '*' --silent --show-error --globoff --max-time 60 "$@"
}

scrape() {
    fetch --fail --output metrics.txt "http://$METRICS/metrics"
}

# usage: start_holder NAME
# The job keeps pages on the server until `resume held`, and then checks them.
start_holder() {
    start_job farpage run -m 16M --servers "$SERVER" --job-name "$1" --stats stats.json -- \
        ballast 40 write pause:held check
    await_pause held
}
