#!/bin/busybox sh
# shellcheck shell=dash
# The guest's first process. Lays a tmpfs over the host's read-only files, and makes that the root.
set -e
[ $$ = 1 ] || exit 125

/bin/busybox --install -s /bin
for module in /*.ko; do
    insmod "$module"
done

mkdir /host /changes /merged
mount -t 9p -o ro,trans=virtio,version=9p2000.L,cache=loose,msize=512000 host /host
mount -t tmpfs changes /changes
mkdir /changes/upper /changes/pending
mount -t overlay -o lowerdir=/host,upperdir=/changes/upper,workdir=/changes/pending root /merged

cd /merged
mount -t proc proc proc
mount -t sysfs sysfs sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
mount -t devtmpfs devtmpfs dev
mkdir dev/shm dev/pts dev/guest
mount -t tmpfs shm dev/shm
mount -t devpts devpts dev/pts
ln -s /proc/self/fd dev/fd
ln -s fd/0 dev/stdin
ln -s fd/1 dev/stdout
ln -s fd/2 dev/stderr

cp /run-command /parameters dev/guest/
exec switch_root /merged /bin/bash /dev/guest/run-command
