# shellcheck shell=bash
# A pool whose servers' memory the test reads and writes, as their administrator could.

# shellcheck source=tests/libfarpage/store/redundancy/pool.sh
source "$(dirname "${BASH_SOURCE[0]}")/../redundancy/pool.sh"

PATH=$BUILD_DIR/tests/libfarpage/store/encryption:$PATH

# Jobs have the pool's key, and so encrypt without being told to.
launch() {
    [[ -e pool.key ]] || farpage keygen pool.key
    export FARPAGE_KEY_FILE=pool.key
    # server-memory skips a larger mapping.
    start_server --listen "$2" --key-file pool.key --capacity 256M
}

# usage: in_memory_of INDEX ACTION
in_memory_of() {
    { server-memory "$2"; } <"/proc/${PIDS[$1]}/maps" 3<>"/proc/${PIDS[$1]}/mem"
}

# usage: start_pool_job [FLAG]... -- COMMAND...
start_pool_job() {
    start_job farpage run -m 16M --servers "$(pool_list)" --log info --stats stats.json "$@"
}
