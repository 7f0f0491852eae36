#!/bin/bash
# Machines that lack something, and a farpage that is installed on one.
# shellcheck disable=SC2119 # The server needs no arguments.
# shellcheck disable=SC2016 # Other shells expand what is in single quotes.
# shellcheck source=job.sh
source "$(dirname "$0")/job.sh"

# usage: with_private_mounts SCRIPT [ARGUMENT]...
# Sets PRIVATELY to the command that runs SCRIPT.
with_private_mounts() {
    PRIVATELY=(unshare --mount)
    ((EUID == 0)) || PRIVATELY+=(--map-root-user)
    "${PRIVATELY[@]}" true 2>/dev/null || skip "this user may not make a mount namespace"
    PRIVATELY+=(bash -ec "$1" bash "${@:2}")
}

test_io_uring_is_refused() {
    start_server
    run_job 0 without io_uring farpage run -m 16M --servers "$SERVER" --log debug \
        --stats stats.json -- ballast 48 write check sample
    expect_text job.log 'io_uring is not available.*plain sockets'
    expect_far_mib 32
}

test_direct_io_stays_on_whatever_the_file_system() {
    local is_direct='import fcntl, os
file = os.open("data", os.O_RDWR | os.O_CREAT | os.O_DIRECT)
print(bool(fcntl.fcntl(file, fcntl.F_GETFL) & os.O_DIRECT))
fcntl.fcntl(file, fcntl.F_SETFL, os.O_DIRECT)
print(bool(fcntl.fcntl(file, fcntl.F_GETFL) & os.O_DIRECT))'
    /usr/bin/python3 -c "$is_direct" >native.out || skip "this file system has no O_DIRECT"
    expect_text native.out True
    run_job 0 farpage run -- without fstatfs /usr/bin/python3 -c "$is_direct"
    expect_silence
    expect_output $'True\nTrue'
}

test_a_kernel_without_huge_pages() {
    run_job 125 without collapse farpage run -- echo started
    expect_one_line "cannot tell which pages it still uses.*CONFIG_TRANSPARENT_HUGEPAGE"
    expect_output ''
}

test_a_kernel_that_is_too_old() {
    run_job 125 without uffd-features farpage run -- echo started
    expect_one_line "this kernel, .*boot Linux 6.8 or later"
    expect_output ''
}

test_a_container_without_the_device() {
    with_private_mounts 'touch null; mount --bind /dev/null null; mount -t tmpfs none /dev
        touch /dev/null; mount --bind null /dev/null; exec farpage run -- echo started'
    run_job 125 "${PRIVATELY[@]}"
    expect_one_line "--device /dev/userfaultfd"
    expect_output ''
}

test_a_user_who_may_not_open_the_device() {
    local nobody=(setpriv --reuid 65534 --regid 65534 --clear-groups)
    local remedy="cannot open /dev/userfaultfd.*setfacl -m u:65534:rw /dev/userfaultfd"
    ((EUID == 0)) || skip "only root can become another user"
    ! "${nobody[@]}" test -w /dev/userfaultfd || skip "every user may open the device"
    cp "$BUILD_DIR"/farpage{,-pager} "$SHIM" .
    chmod -R a+rwX .
    run_job 125 "${nobody[@]}" ./farpage run -- echo started
    expect_one_line "$remedy"
    expect_output ''
    run_job 125 "${nobody[@]}" env LD_PRELOAD="$PWD/${SHIM##*/}" echo started
    expect_one_line "$remedy"
    expect_output ''
}

# usage: run_installed_under DIRECTORY
run_installed_under() {
    local launcher library
    meson install -C "$BUILD_DIR" --no-rebuild --quiet --destdir "$PWD/$1"
    launcher=$(find "$PWD/$1" -name farpage -type f)
    library=$(find "$PWD/$1" -name "${SHIM##*/}")
    cp "$(command -v ballast)" .
    PATH=${launcher%/*}:$PATH start_server
    with_private_mounts 'mount -t tmpfs none "$1"; mount -t tmpfs none "$2"; exec "${@:3}"' \
        "$BUILD_DIR" "${TESTS_DIR%/*}"

    run_job 0 "${PRIVATELY[@]}" "$launcher" run -m 16M --servers "$SERVER" --stats stats.json -- \
        sh -c './ballast 32 write check'
    expect_silence
    expect_far_mib 16
    run_job 0 "${PRIVATELY[@]}" env LD_LIBRARY_PATH="${library%/*}" LD_PRELOAD="${library##*/}" \
        FARPAGE_LOCAL_MEMORY=16M FARPAGE_STATS=stats.json ./ballast 32 write check
    expect_silence
    expect_far_mib 16
}

test_an_installed_tree() {
    run_installed_under prefix
}

test_an_installed_tree_with_a_space_in_its_path() {
    run_installed_under 'my tools'
}

run_tests "$@"
