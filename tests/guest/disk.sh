#!/bin/bash
# Jobs without servers, on disks that are real, small or broken. It runs only inside scripts/guest,
# where it may mount them.
# shellcheck source=../e2e/job.sh
source "$(dirname "$0")/../e2e/job.sh"

[[ -e /dev/guest/parameters ]] || fail "run this under scripts/guest"

PATH=$BUILD_DIR/tests/guest:$PATH
readonly NOBODY=65534 SMALL_MIB=64 DISK=/mnt/small LOOP=/dev/loop0 DEVICE=/dev/dm-0
readonly AS_NOBODY=(setpriv --reuid "$NOBODY" --regid "$NOBODY" --clear-groups)
readonly RUN=(farpage run -m 16M --stats stats.json)
readonly OVERFLOW="further pages stay in this machine's memory"

# The build may lie where only root can go.
admit_nobody() {
    cp "$BUILD_DIR"/{farpage,farpage-pager,tests/e2e/ballast} "$SHIM" .
    chmod 777 .
    chmod 666 /dev/userfaultfd
    PATH=$PWD:$PATH
}

# usage: set_device TARGET [ARGUMENT]...
set_device() {
    dmsetup reload small --table "0 $((SMALL_MIB * 2048)) $*"
    dmsetup resume --noudevsync --nolockfs small
}

# usage: mount_small_disk [MKFS_OPTION]...
# Mounts a new file system at DISK, in place of that of the test before. Its device can be broken.
mount_small_disk() {
    if [[ ! -e $DEVICE ]]; then
        modprobe --all loop dm-flakey quota_v2
        truncate --size ${SMALL_MIB}M /var/tmp/small.image
        losetup --direct-io=on $LOOP /var/tmp/small.image
        dmsetup create --noudevsync --notable small
    else
        umount $DISK
    fi
    set_device linear $LOOP 0
    mkfs.ext4 -qF -b 4096 -m 0 -N 64 -O ^has_journal -E nodiscard "$@" $DEVICE
    mount --mkdir --options "errors=continue${MOUNT_OPTIONS:+,$MOUNT_OPTIONS}" $DEVICE $DISK
    chmod 1777 $DISK
}

# usage: break_device reads|writes
break_device() {
    set_device flakey $LOOP 0 0 3600 1 "error_$1"
}

free_bytes() {
    echo $(($(stat --file-system --format '%a * %S' $DISK)))
}

# usage: start_on_small_disk [FLAG]...
# Returns when the job has measured the disk, and `resume idle` lets it write.
start_on_small_disk() {
    start_job "${RUN[@]}" --spill-dir $DISK "$@" -- ballast 24 pause:idle write check
    await_pause idle
}

# Takes all but 3 MiB, as a neighbour might.
fill_disk() {
    fallocate --length $(($(free_bytes) - 3 * MIB)) $DISK/neighbour
}

# usage: expect_overflow EXTENDED_REGEX
expect_overflow() {
    resume idle
    finish_job 0
    expect_text job.out '^check$'
    expect_text job.log "$OVERFLOW.*$1"
    expect_far_mib 8
    expect_stats stats.json ".peak_compressed_bytes >= 8 * $MIB"
}

# usage: expect_stop PAUSE EXTENDED_REGEX
expect_stop() {
    resume "$1"
    finish_job 125
    [[ $(<job.out) != *check* ]] || fail "the program ran to its end"
    tail -n 1 job.log >last.log
    expect_text last.log "^farpage: .*$2"
}

test_a_disk_that_fills_up_overflows_into_memory() {
    mount_small_disk
    start_on_small_disk
    fill_disk
    expect_overflow 'is full \(No space left on device\)'
    expect_stats stats.json '.peak_spilled_bytes > 0'
}

test_a_disk_that_fills_up_stops_a_job_with_max_spill() {
    mount_small_disk
    start_on_small_disk --max-spill 32M
    fill_disk
    expect_stop idle 'is full \(No space left on device\)'
}

test_failing_writes_overflow_into_memory() {
    mount_small_disk
    start_on_small_disk
    break_device writes
    expect_overflow 'cannot be written \(Input/output error\)'
}

test_failing_writes_stop_a_job_with_max_spill() {
    mount_small_disk
    start_on_small_disk --max-spill 32M
    break_device writes
    expect_stop idle 'cannot be written \(Input/output error\)'
}

test_failing_reads_stop_the_job() {
    mount_small_disk
    start_job "${RUN[@]}" --spill-dir $DISK -- ballast 24 write pause:written check
    await_pause written
    break_device reads
    expect_stop written "the disk file in '$DISK'.*Input/output error"
}

# The file system alone would leave room for all of the job.
test_the_default_takes_half_of_a_quota() {
    modprobe --dry-run --quiet quota_v2 || skip "this kernel has no quotas"
    MOUNT_OPTIONS=usrquota mount_small_disk -O quota
    set-quota $DEVICE $NOBODY 12
    admit_nobody
    start_job "${AS_NOBODY[@]}" "${RUN[@]}" --spill-dir $DISK -- ballast 24 write check
    expect_overflow 'is full at 6 MiB, half of what was free there'
    expect_stats stats.json ".peak_spilled_bytes | . > 0 and . <= 6 * $MIB"
}

# usage: mount_overlay DIRECTORY
# Its upper layer is in DIRECTORY, and the overlay at DIRECTORY/merged.
mount_overlay() {
    mkdir "$1"/{lower,upper,work,merged}
    mount --types overlay --options "lowerdir=$1/lower,upperdir=$1/upper,workdir=$1/work" overlay \
        "$1/merged"
}

test_an_overlay_on_tmpfs_is_refused() {
    mount --mkdir --types tmpfs none /mnt/memory
    mount_overlay /mnt/memory
    run_job 125 "${RUN[@]}" --spill-dir /mnt/memory/merged -- true
    expect_one_line "'/mnt/memory/merged': it is in memory, not on a disk"
}

test_an_overlay_on_a_disk_is_accepted() {
    mount_small_disk
    mount_overlay $DISK
    run_job 0 "${RUN[@]}" --spill-dir $DISK/merged -- ballast 24 write check
    umount $DISK/merged
    expect_silence
    expect_far_mib 8
    expect_stats stats.json ".peak_spilled_bytes >= 8 * $MIB"
}

# As in a container whose files are all in memory: the guest's root is an overlay on tmpfs.
test_a_machine_without_a_disk_gets_a_warning() {
    # shellcheck disable=SC2016 # The other shell expands this.
    run_job 0 unshare --mount sh -c 'mount --bind /var/host-tmp /var/tmp && exec "$@"' - \
        "${RUN[@]}" -- ballast 24 write check
    expect_one_line "far pages stay in this machine's memory, because .*/var/tmp will not do"
    expect_far_mib 8
    expect_stats stats.json '.peak_spilled_bytes == 0'
}

has_free_bytes() {
    (($(free_bytes) == $1))
}

test_a_killed_pager_leaves_no_space_taken() {
    local before
    mount_small_disk
    before=$(free_bytes)
    start_job "${RUN[@]}" --spill-dir $DISK --log info -- ballast 24 write pause:written check
    await_pause written
    expect_at_most "free bytes" "$(free_bytes)" $((before - 8 * MIB))
    [[ $(ls -A $DISK) == lost+found ]] || fail "the file has a name: $(ls -A $DISK)"
    kill -KILL "$(pager_pid)"
    expect_stop written pager
    await "the space to be free" has_free_bytes "$before"
}

# Not named test_*, so it runs only when asked for. With no temporary directory, sort must hold all
# of its input at once.
sort_three_times_the_memory() {
    local mib=3072
    expect_at_most "KiB of memory and swap" \
        "$(awk '/^(Mem|Swap)Total:/ { sum += $2 } END { print sum }' /proc/meminfo)" $((1 << 20))
    admit_nobody
    JOB_PATIENCE_SECONDS=3000
    # shellcheck disable=SC2016 # The other shell expands these.
    run_job 0 bash -o pipefail -c 'long-lines write $0 | "$@" | long-lines check $0' $mib \
        "${AS_NOBODY[@]}" farpage run -m 640M --stats stats.json -- \
        sort --buffer-size=4G --temporary-directory=/nonexistent
    jq --compact-output . stats.json
    expect_silence
    expect_far_mib 2049
    expect_stats stats.json ".servers == [] and .peak_spilled_bytes > 2048 * $MIB and
        .peak_far_bytes + .peak_local_bytes >= $mib * $MIB and
        .peak_total_bytes <= .budget_bytes + 32 * $MIB"
}

run_tests "$@"
