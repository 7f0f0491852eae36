#!/bin/bash
# The guest's first process, once the host's files are its root. Makes the RDMA device, mounts
# the disk, runs the command, and reports through three virtio ports: stdout, stderr and the status.
set -eu
# Anywhere else, this would reconfigure the network and end every process.
(($$ == 1)) || exit 125

declare kernel driver mtu directory
declare -a command
# shellcheck source=/dev/null
source /dev/guest/parameters

export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
export HOME=/root TMPDIR=/dev/shm GUEST_ADDRESS=192.0.2.1

load_modules() {
    mount --mkdir --bind "$kernel/modules" /lib/modules
    # In this order the connection manager hears of a removed device while it is still open.
    modprobe --all dummy ib_uverbs rdma_ucm virtio_blk crc32c_generic ext4
    if [[ $driver == rxe ]]; then
        modprobe rdma_rxe
    elif [[ -f $kernel/siw.ko ]]; then
        # shellcheck disable=SC2046 # The list is meant to be split.
        modprobe --all $(modinfo --field depends "$kernel/siw.ko" | tr , ' ')
        insmod "$kernel/siw.ko"
    else
        modprobe siw
    fi
}

# TCP to a local address, and so Soft-iWARP, goes over lo: it needs the MTU too.
make_rdma_device() {
    ip -batch - <<COMMANDS
link set lo mtu $mtu up
link add net0 mtu $mtu up type dummy
address add $GUEST_ADDRESS/24 dev net0
COMMANDS
    rdma link add rdma0 type "$driver" netdev net0
}

# The command may be among the files that the disk covers.
mount_disk() {
    mount --mkdir --bind /var/tmp /var/host-tmp
    mount --types ext4 /dev/vda /var/tmp
    chmod 1777 /var/tmp
    find /var/host-tmp -mindepth 1 -maxdepth 1 ! -name lost+found \
        -exec ln --symbolic --target-directory /var/tmp {} +
}

# The kernel patches its own code while it boots. Under QEMU another CPU can then meet a breakpoint
# that is already gone, and panic, so the others start only now.
start_other_cpus() {
    local switch
    for switch in /sys/devices/system/cpu/cpu[1-9]*/online; do
        [[ ! -e $switch ]] || echo 1 >"$switch"
    done
}

# What the command left running would keep the pipes open.
end_leftovers() {
    local process
    for process in /proc/[0-9]*; do
        process=${process#/proc/}
        ((process == 1 || process == stdout_relay || process == stderr_relay)) ||
            kill -KILL "$process" 2>/dev/null || true
    done
}

load_modules
make_rdma_device
mount_disk
start_other_cpus
echo +memory >/sys/fs/cgroup/cgroup.subtree_control
ulimit -l unlimited
cd "$directory"

# A port can be open only once, and programs do reopen /dev/stdout, so they get pipes.
ports=(/dev/vport*p[123])
mkfifo /dev/guest/stdout /dev/guest/stderr
cat /dev/guest/stdout >"${ports[0]}" &
stdout_relay=$!
cat /dev/guest/stderr >"${ports[1]}" &
stderr_relay=$!

status=0
(exec -- "${command[@]}") </dev/null >/dev/guest/stdout 2>/dev/guest/stderr || status=$?
end_leftovers
wait "$stdout_relay" "$stderr_relay"
echo "$status" >"${ports[2]}"
busybox reboot -f
