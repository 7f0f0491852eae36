#!/bin/bash
# Machines with several networks, and with cards that differ or go. It runs only inside
# scripts/guest, whose network it reconfigures.
# shellcheck source=../libfarpage/store/redundancy/pool.sh
source "$(dirname "$0")/../libfarpage/store/redundancy/pool.sh"

[[ -e /dev/guest/parameters ]] || fail "run this under scripts/guest"

readonly CAPACITY=64M ETHERNET=203.0.113.1 SECOND_CARD=198.51.100.1

# usage: add_network LINK ADDRESS
add_network() {
    [[ -e /sys/class/net/$1 ]] ||
        ip -batch - <<<"link add $1 mtu 9000 up type dummy"$'\n'"address add $2/24 dev $1"
}

add_second_card() {
    add_network net1 $SECOND_CARD
    [[ -e /sys/class/infiniband/rdma1 ]] || rdma link add rdma1 type rxe netdev net1
}

# usage: page_over TRANSPORT SERVER [WRAPPER]...
page_over() {
    run_job 0 "${@:3}" farpage run -m 16M --servers "$2" --stats stats.json -- \
        ballast 20 write check
    expect_paged stats.json
    expect_stats stats.json ".servers[0].transport == \"$1\""
}

# As on InfiniBand, where a host's name gives the address of its Ethernet card.
test_a_server_named_by_an_address_without_a_card() {
    add_network eth0 $ETHERNET
    start_server --listen $ETHERNET:0 --no-auth
    page_over rdma "$SERVER" prlimit --memlock=0:unlimited setpriv --bounding-set -ipc_lock
    expect_silence
}

test_tcp_between_two_cards_gets_a_warning() {
    add_network eth0 $ETHERNET
    start_server --listen $ETHERNET:0 --no-auth
    ip address delete "$GUEST_ADDRESS/24" dev net0
    run_job 0 farpage run --servers "$SERVER" -- true
    ip address add "$GUEST_ADDRESS/24" dev net0
    expect_one_line "using TCP: .*$SERVER: none of its RDMA devices has an IP address"
}

test_the_small_card_limits_only_its_own_jobs() {
    add_second_card
    SERVER_HOST=(env SMALL_CARD=rdma1 "LD_PRELOAD=$BUILD_DIR/tests/guest/small-card.so")
    start_server --listen 0.0.0.0:0 --no-auth
    page_over rdma "$GUEST_ADDRESS:${SERVER##*:}"
    [[ ! -s server.log ]] || fail "$(<server.log)"
    page_over rdma "$SECOND_CARD:${SERVER##*:}"
    expect_text server.log 'keeping at most 8 MiB registered with rdma1'
}

# Soft-RoCE finishes the removal only when every process has closed the device.
test_when_a_card_is_removed() {
    add_second_card
    start_server --listen $SECOND_CARD:0 --no-auth
    start_job farpage run -m 16M --servers "$SERVER" --stats stats.json -- \
        ballast 24 write pause:written check write check
    await_pause written
    setsid --fork rdma link delete rdma1
    await "the server to notice" grep -q 'device rdma1 was removed' server.log
    resume written
    finish_job 0
    expect_far_mib 8
    expect_text job.log 'using TCP from now on'
    page_over rdma "$SERVER"
}

run_tests "$@"
