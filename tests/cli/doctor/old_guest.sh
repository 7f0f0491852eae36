#!/bin/bash
# usage: old_guest.sh COMMAND...
# scripts/guest with Debian 12's own Linux 6.1, which is kept in a cache of its own.
set -euo pipefail

scripts=$(dirname "$(readlink -f "$0")")/../../../scripts
PATH=$PATH:/usr/sbin:/sbin
export XDG_CACHE_HOME=${XDG_CACHE_HOME:-$HOME/.cache}/farpage/linux-6.1
cache=$XDG_CACHE_HOME/farpage/guest

fetch_old_kernel() (
    local package release work
    work=$(mktemp -d "$cache/fetch.XXXXXX")
    # shellcheck disable=SC2064 # The variable is gone by then.
    trap "rm -rf ${work@Q}" EXIT
    # Its destination exists, so it only defines its functions.
    # shellcheck source=/dev/null
    source "$scripts/lib/guest-fetch-kernel.sh" "$work" rxe "$work"
    package=$(dependencies '^linux-image-6[.]1[.]' linux-image-amd64 | head -n 1)
    [[ $package ]] || { echo "apt does not offer Linux 6.1" && exit 77; }

    cd "$work"
    unpack_here "$package"
    release=$(ls lib/modules)
    depmod --basedir . "$release"
    mkdir result
    write_initramfs "$release" >result/initramfs
    mv "boot/vmlinuz-$release" result/vmlinuz
    mv lib/modules result/
    mv --no-target-directory result "$cache/kernel"
)

mkdir -p "$cache"
[[ -d $cache/kernel ]] || fetch_old_kernel
exec "$scripts/guest" -- "$@"
