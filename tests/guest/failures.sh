#!/bin/bash
# Each way for a server to fail, over Soft-RoCE. It runs only inside scripts/guest, whose network it
# reconfigures.
# shellcheck source=../libfarpage/store/redundancy/pool.sh
source "$(dirname "$0")/../libfarpage/store/redundancy/pool.sh"

[[ -e /dev/guest/parameters ]] || fail "run this under scripts/guest"

readonly CAPACITY=64M
# One server may have an RDMA device of its own, at the far end of a cable.
readonly ISLAND=198.51.100.1 SHORE=198.51.100.2 UDP=17

# usage: plug_in LINK ADDRESS PEER TABLE
plug_in() {
    ip -batch - <<COMMANDS
address add $2/24 dev $1
link set $1 mtu 9000 up
rule add priority 1 iif $1 to $2 lookup local
rule add priority 2 to $3 lookup $4
route add $3 dev $1 src $2 table $4
COMMANDS
    echo 1 >"/proc/sys/net/ipv4/conf/$1/accept_local"
    rdma link add "rdma_$1" type rxe netdev "$1"
}

# Soft-RoCE knows only one network namespace, and hands packets for a local address straight back.
# So rules that come before the local routes send them down the cable.
make_island() {
    modprobe --all veth sch_ingress cls_u32 act_gact
    ip link add island type veth peer name shore
    ip rule add priority 3 lookup local
    ip rule delete priority 0
    plug_in island $ISLAND $SHORE 101
    plug_in shore $SHORE $ISLAND 102
}

# Packets vanish without a word. Those of RDMA are counted apart.
cut_off_island() {
    tc -batch - <<COMMANDS
qdisc add dev island ingress
filter add dev island ingress protocol ip priority 1 u32 match ip protocol $UDP 0xff action drop
filter add dev island ingress protocol ip priority 2 u32 match u32 0 0 action drop
qdisc add dev shore ingress
filter add dev shore ingress protocol ip u32 match u32 0 0 action drop
COMMANDS
}

reconnect_island() {
    tc qdisc delete dev island ingress
    tc qdisc delete dev shore ingress
}

has_dropped_rdma() {
    [[ $(tc -statistics filter show dev island ingress priority 1) =~ dropped\ [1-9] ]]
}

# usage: start_pool_with_island COUNT
# Server 0 is the one on the island.
start_pool_with_island() {
    local index
    [[ -e /sys/class/net/island ]] || make_island
    [[ ! $(tc qdisc show dev island ingress) ]] || reconnect_island
    start_member 0 $ISLAND:0
    for ((index = 1; index < $1; index++)); do
        start_member $index "$GUEST_ADDRESS:0"
    done
}

# usage: start_ballast REDUNDANCY TIMEOUT STEP...
# Returns when it has written its pages, and waits for `resume written` to take the steps.
start_ballast() {
    start_job farpage run -m 16M --servers "$(pool_list)" --redundancy "$1" --server-timeout "$2" \
        --log info --stats stats.json -- ballast 24 write pause:written "${@:3}"
    await_pause written
    await_full_redundancy
}

# usage: finish_over_rdma STATUS [JQ_CONDITION]
finish_over_rdma() {
    finish_job "$1"
    expect_stats stats.json 'all(.servers[]; .transport == "rdma")'
    expect_stats stats.json "${2:-true}"
    (($1 != 0)) || expect_far_mib 8
}

has_lent_nothing() {
    (($(lent_by "$1") == 0))
}

# The last check needs what repair has written to the server that was cut off.
test_a_server_is_cut_off_and_comes_back() {
    start_pool_with_island 3
    start_ballast 2+1 60s check write pause:rewritten check
    cut_off_island
    resume written
    await_pause rewritten
    has_dropped_rdma || fail "no RDMA packet was lost"
    await_absence 0
    reconnect_island
    await_return 0
    await_full_redundancy
    kill_members 1
    resume rewritten
    finish_over_rdma 0 '.server_outages >= 2 and .pages_rebuilt > 0 and .pages_repaired > 0'
    expect_said 0 "without this job's pages"
}

test_an_outage_is_ridden_out_with_no_redundancy() {
    start_pool_with_island 1
    start_ballast none 60s check write check
    cut_off_island
    resume written
    await_absence 0
    has_dropped_rdma || fail "no RDMA packet was lost"
    [[ $(<job.out) != *check* ]] || fail "the program did not need the server"
    reconnect_island
    await_return 0
    finish_over_rdma 0 '.server_outages > 0'
    await "the slabs to be returned" has_lent_nothing 0
}

repairs_finished() {
    grep -c "full redundancy" job.log || true
}

has_repaired_more_than() {
    (($(repairs_finished) > $1))
}

# Its memory still answers, but it lends no more. So a second program's stripes lack a parity, and
# repair must add that before another server may die.
test_a_server_freezes_and_thaws() {
    local repairs
    start_pool 3 "$GUEST_ADDRESS"
    start_job farpage run -m 16M --servers "$(pool_list)" --redundancy 2+1 --log info \
        --stats stats.json -- bash -c 'ballast 20 write pause:written check pause:checked &
            ballast 20 pause:idle write pause:grown check && wait $!'
    await_pause idle
    await_pause written
    freeze "${PIDS[0]}"
    resume idle
    await_pause grown
    resume written
    await_pause checked
    repairs=$(repairs_finished)
    is_stopped "${PIDS[0]}" || fail "the server has run"
    kill -CONT "${PIDS[0]}"
    await "repair" holds_while_running has_repaired_more_than "$repairs"
    kill_members 1
    resume checked
    resume grown
    finish_over_rdma 0 '.pages_rebuilt > 0 and .pages_repaired > 0'
}

# usage: corrupt_page_on INDEX
corrupt_page_on() {
    { corrupt-page 1000 2>/dev/null; } <"/proc/${PIDS[$1]}/maps" 3<>"/proc/${PIDS[$1]}/mem"
}

test_wrong_bytes_are_rebuilt_and_their_server_is_left() {
    local index wrong=()
    start_pool 4 "$GUEST_ADDRESS"
    start_ballast 2+1 60s check pause:checked check
    # Repair may have left an old copy on a second server.
    for index in 0 1 2 3; do
        ! corrupt_page_on $index || wrong+=("$index")
    done
    resume written
    await_pause checked
    expect_said 1 "has returned corrupt pages"
    for index in "${wrong[@]}"; do
        ! grep -q "server ${ADDRESSES[index]} has returned corrupt" job.log || break
    done
    expect_said 1 "server ${ADDRESSES[index]} has returned corrupt pages"
    await "the server to be left" holds_while_running has_lent_nothing "$index"
    resume checked
    finish_over_rdma 0 '.pages_rebuilt > 0 and .pages_repaired > 0'
}

test_wrong_bytes_end_a_job_with_no_redundancy() {
    start_pool 1 "$GUEST_ADDRESS"
    start_ballast none 60s check
    corrupt_page_on 0 || fail "the page is not on the server"
    resume written
    finish_over_rdma 125
    expect_said 1 "a page came back corrupt from $SERVER"
}

test_a_server_that_comes_back_empty_is_refilled() {
    start_pool 3 "$GUEST_ADDRESS"
    start_ballast 2+1 60s check
    kill_members 0
    start_member 0
    await "the job to notice" holds_while_running \
        grep -q "server ${ADDRESSES[0]} has come back without this job's pages" job.log
    await_return 0
    await_full_redundancy
    kill_members 1
    resume written
    finish_over_rdma 0 '.server_outages >= 2 and .pages_rebuilt > 0 and .pages_repaired > 0'
    expect_said 0 "corrupt"
}

test_a_lone_server_that_comes_back_empty_ends_the_job() {
    start_pool 1 "$GUEST_ADDRESS"
    start_ballast none 60s check
    kill_members 0
    start_member 0
    await_return 0
    resume written
    finish_over_rdma 125 '.server_outages > 0'
    expect_said 1 "server $SERVER has lost this job's pages"
}

# Without repair, two losses are more than 2+1 survives.
test_repair_onto_a_spare() {
    start_pool 4 "$GUEST_ADDRESS"
    start_ballast 2+1 60s check
    kill_members 0
    await "repair to begin" holds_while_running \
        grep -q "lost ${ADDRESSES[0]}: the pages there are being rebuilt" job.log
    await_full_redundancy
    kill_members 1
    resume written
    finish_over_rdma 0 '.server_outages >= 2 and .pages_rebuilt > 0 and .pages_repaired > 0'
}

test_too_many_losses_end_the_job_with_their_names() {
    local index
    start_pool 3 "$GUEST_ADDRESS"
    start_ballast 2+1 10s check
    kill_members 0 2
    resume written
    finish_over_rdma 125 '.server_outages >= 2'
    for index in 0 2; do
        expect_said 1 "more servers are lost than the 1 that --redundancy survives: .*${ADDRESSES[index]}"
    done
}

test_a_drained_server_can_be_switched_off() {
    start_pool 2 "$GUEST_ADDRESS"
    start_ballast none 60s check
    farpage pool drain "${ADDRESSES[0]}"
    has_lent_nothing 0 || fail "the server is not empty"
    kill_members 0
    resume written
    finish_over_rdma 0 '.pages_repaired > 0'
}

run_tests "$@"
