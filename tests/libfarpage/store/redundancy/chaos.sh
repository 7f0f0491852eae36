#!/bin/bash
# Servers on hosts of their own are killed, frozen, cut off, restarted and drained under a job that
# verifies its memory and forks. SEED picks the faults, and ROUNDS says how many.
#
# All hosts are network namespaces, joined by a bridge that leads nowhere else.
if [[ ! ${CHAOS_IS_ISOLATED-} ]]; then
    isolate=(unshare --net)
    ((EUID == 0)) || isolate+=(--user --map-root-user)
    "${isolate[@]}" true || { echo "network namespaces are not allowed here" && exit 77; }
    CHAOS_IS_ISOLATED=1 exec "${isolate[@]}" "$0" "$@"
fi
# shellcheck source=pool.sh
source "$(dirname "$0")/pool.sh"

readonly SEED=${SEED:-1} ROUNDS=${ROUNDS:-8} HOSTS=8 SUBNET=10.77.0
HOST_PIDS=() CABLES=()

ip link set lo up

# The kernel frees a host some time after its last process. On an earlier test's bridge it would
# still answer for its address.
replace_bridge() {
    ip link delete hub 2>/dev/null || true
    # Left alone, it would borrow the address of a cable, and change it when that one is cut off.
    ip link add hub address 02:00:00:00:00:01 type bridge
    ip address add $SUBNET.100/24 dev hub
    ip link set hub up
}

has_own_network() {
    [[ $(readlink "/proc/$1/ns/net") != "$(readlink /proc/self/ns/net)" ]]
}

# usage: add_host INDEX
add_host() {
    unshare --net sleep infinity &
    HOST_PIDS[$1]=$!
    end_with_test $!
    await "a network namespace" has_own_network $!
    CABLES[$1]=cable$!
    ip link add "${CABLES[$1]}" master hub up type veth peer name card netns $!
    nsenter --target $! --net ip -batch - <<<"address add $SUBNET.$(($1 + 1))/24 dev card
link set card up"
    start_member "$1" "$SUBNET.$(($1 + 1)):7407"
}

launch() {
    SERVER_HOST=(nsenter --target "${HOST_PIDS[$1]}" --net)
    start_server --listen "$2" --no-auth --capacity 512M
}

# Out of the bridge, a host's packets vanish without a word.
cut_off() {
    ip link set "${CABLES[$1]}" nomaster
}

reconnect() {
    ip link set "${CABLES[$1]}" master hub
}

dawdle() {
    sleep "0.$((RANDOM % 4))$((RANDOM % 10))"
}

# usage: inflict FAULT INDEX
inflict() {
    case $1 in
    kill) kill_members "$2" ;;
    pause) kill -STOP "${PIDS[$2]}" && dawdle && kill -CONT "${PIDS[$2]}" ;;
    freeze) kill -STOP "${PIDS[$2]}" ;;
    partition) cut_off "$2" ;;
    restart) kill_members "$2" && start_member "$2" ;;
    terminate) kill -TERM "${PIDS[$2]}" && wait "${PIDS[$2]}" ;;
    drain)
        farpage pool drain "${ADDRESSES[$2]}" >drain.log 2>&1 || fail "$(cat drain.log)"
        kill_members "$2"
        ;;
    esac
    [[ $1 == @(restart|pause) ]] || await_absence "$2"
}

# usage: heal FAULT INDEX
heal() {
    case $1 in
    pause) return ;;
    freeze) kill -CONT "${PIDS[$2]}" ;;
    partition) reconnect "$2" ;;
    kill | drain | terminate) start_member "$2" ;;
    esac
    await "the job to rejoin ${ADDRESSES[$2]}" holds_while_running serves_the_job "$2"
    await_return "$2"
}

serves_the_job() {
    farpage pool status --json "${ADDRESSES[$1]}" | jq --exit-status '.servers[0].jobs == 1' >/dev/null
}

# Sets FAULT. Nothing waits for repair. No code survives a third server that loses its pages before
# repair is done, so then the faults are those that lose none. A drain must be able to read.
draw_fault() {
    local kinds=(pause freeze partition)
    ((UNREPAIRED >= 2)) || kinds+=(kill restart kill)
    ((UNREPAIRED + SILENT > 2)) || kinds+=(drain terminate)
    FAULT=${kinds[RANDOM % ${#kinds[@]}]}
    case $FAULT in
    kill | restart) UNREPAIRED=$((UNREPAIRED + 1)) ;;
    freeze | partition) SILENT=$((SILENT + 1)) ;;
    esac
}

play_round() {
    local first=$((RANDOM % HOSTS)) second first_fault
    second=$(((first + 1 + RANDOM % (HOSTS - 1)) % HOSTS))
    ! has_full_redundancy || UNREPAIRED=0
    SILENT=0
    draw_fault && first_fault=$FAULT
    draw_fault
    echo "round $1: $first_fault $first, $FAULT $second; $UNREPAIRED unrepaired"

    inflict "$first_fault" $first
    ((RANDOM % 2)) || dawdle
    inflict "$FAULT" $second
    if ((UNREPAIRED + SILENT <= 2)); then await_progress 8; else dawdle; fi
    heal "$first_fault" $first
    heal "$FAULT" $second
    ((RANDOM % 2)) || dawdle
}

test_chaos() {
    local index round
    replace_bridge
    for ((index = 0; index < HOSTS; index++)); do
        add_host $index
    done
    start_churn 4+2 48
    RANDOM=$SEED UNREPAIRED=0
    for ((round = 1; round <= ROUNDS; round++)); do
        play_round $round
    done
    finish_churn
    jq --compact-output '{processes, server_outages, pages_rebuilt, pages_repaired}' stats.json
    expect_stats stats.json '.processes > 1 and .pages_rebuilt > 0 and .pages_repaired > 0'
    (($(lent_by "${!ADDRESSES[@]}") == 0)) || fail "slabs have leaked"
}

# Long enough for the job to give up its connections, and to fail to make new ones.
test_an_outage_is_ridden_out_with_no_redundancy() {
    replace_bridge
    add_host 0
    start_churn none 48
    cut_off 0
    await_absence 0
    sleep "${OUTAGE_SECONDS:-2}"
    reconnect 0
    await_return 0
    await_progress 20
    finish_churn
    (($(lent_by 0) == 0)) || fail "slabs have leaked"
}

run_tests "$@"
