# shellcheck shell=bash
# shellcheck disable=SC2034 # For the scripts in this folder.
# shellcheck source=tests/e2e/job.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../e2e/job.sh"

export PATH=$BUILD_DIR/tests/libfarpage/attach:$PATH FARPAGE_LOCAL_MEMORY=16M FARPAGE_STATS=stats.json
JOB_PATIENCE_SECONDS=30

# The two ways to start a job.
readonly LAUNCHED=(farpage run --) PRELOADED=(env "LD_PRELOAD=$SHIM")
