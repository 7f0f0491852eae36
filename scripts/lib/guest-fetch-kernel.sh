#!/bin/bash
# usage: guest-fetch-kernel.sh DESTINATION rxe|siw SCRATCH
# Unpacks the distribution's kernel for scripts/guest, without installing it. Each part is built in
# SCRATCH and then renamed, so an interrupted run leaves nothing half-made.
set -euo pipefail

destination=$1 driver=$2 scratch=$3

# Debian 12's default kernel is too old. Later releases and Ubuntu have no 6.12 meta-package.
readonly META_PACKAGES=(linux-image-6.12-amd64 linux-image-amd64 linux-image-generic)
readonly BOOT_MODULES=(virtio_pci virtio_console 9pnet_virtio 9p overlay)

fail() {
    echo "guest: $*" >&2
    exit 1
}

# apt's own user may not enter SCRATCH.
apt_get() {
    apt-get -qq -o APT::Sandbox::User="$(id -un)" "$@"
}

# usage: dependencies PATTERN PACKAGE...
dependencies() {
    LC_ALL=C apt-cache depends "${@:2}" 2>/dev/null |
        awk -v pattern="$1" '$1 == "Depends:" && $2 ~ pattern { print $2 }' || true
}

# Debian 12 has Linux 6.12 only in its security archive, which a minimal installation leaves out.
# It lies beside the main one. Its lists go to SCRATCH, so the machine's apt stays as it is.
add_security_archive() {
    local mirror
    [[ ! $(dependencies . "${META_PACKAGES[0]}") ]] || return 0
    # shellcheck disable=SC2016 # The dollar signs are for apt.
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Codename: bookworm' |
        sed -n '1s,/$,,p')
    [[ $mirror ]] || return 0

    mkdir -p "$scratch/apt/lists/partial"
    echo "deb $mirror-security bookworm-security main" >"$scratch/apt/sources.list"
    export APT_CONFIG=$scratch/apt/apt.conf
    cat >"$APT_CONFIG" <<SETTINGS
Dir::Etc::SourceList "$scratch/apt/sources.list";
Dir::Etc::SourceParts "/dev/null";
Dir::State::Lists "$scratch/apt/lists";
Dir::Cache "$scratch/apt";
SETTINGS
    apt_get update
}

unpack_here() {
    local package
    apt_get download "$@"
    for package in ./*.deb; do
        dpkg --extract "$package" .
        rm "$package"
    done
}

kernel_packages() {
    local meta direct pattern='^linux-(image|binary|modules|modules-extra)-[0-9]'
    for meta in "${META_PACKAGES[@]}"; do
        mapfile -t direct < <(dependencies "$pattern" "$meta")
        if ((${#direct[@]})); then
            printf '%s\n' "${direct[@]}"
            dependencies "$pattern" "${direct[@]}"
            return
        fi
    done
}

# Holds busybox and the modules that reach the host's files, numbered in the order they load.
write_initramfs() {
    local release=$1 number=10 module
    mkdir -p initramfs/bin
    cp "$(command -v busybox)" initramfs/bin/
    modprobe --dirname . --set-version "$release" --config /dev/null --show-depends \
        --all "${BOOT_MODULES[@]}" | sed -n 's/^insmod //p' | awk '!seen[$0]++' |
        while read -r module; do
            zstd --quiet --decompress --stdout --force "$module" >"initramfs/$number.ko"
            number=$((number + 1))
        done
    (cd initramfs && find . | cpio --quiet --create --format=newc)
}

fetch_kernel() {
    local packages release
    add_security_archive
    mapfile -t packages < <(kernel_packages | sort -u)
    ((${#packages[@]})) || fail "apt knows no kernel package; run apt-get update"
    echo "guest: unpacking ${packages[*]} into $destination"

    mkdir -p "$scratch/kernel/"{result,usr/lib}
    cd "$scratch/kernel"
    unpack_here "${packages[@]}"
    [[ -d lib ]] || ln -s usr/lib lib
    release=$(ls lib/modules)
    dpkg --compare-versions "$release" ge 6.8 ||
        fail "apt offers only Linux $release; the guest needs 6.8 or later"

    depmod --basedir . "$release"
    write_initramfs "$release" >result/initramfs
    mv "boot/vmlinuz-$release" result/vmlinuz
    mv lib/modules result/
    mv result "$destination"
}

# Debian leaves Soft-iWARP out of its kernel, so it is built from the matching source.
build_siw() {
    local release source headers
    add_security_archive
    release=$(ls "$destination/modules")
    source=linux-source-$(cut -d. -f1,2 <<<"$release")
    mapfile -t headers < <(dependencies '^linux-(headers|kbuild)' "linux-headers-$release")
    ((${#headers[@]})) || fail "apt no longer has Linux $release; remove $destination and retry"
    echo "guest: building Soft-iWARP from $source"

    mkdir "$scratch/siw"
    cd "$scratch/siw"
    unpack_here "linux-headers-$release" "${headers[@]}" "$source"
    tar --extract --file "usr/src/$source.tar.xz" --strip-components=4 \
        "$source/drivers/infiniband/sw/siw"
    make --silent --jobs "$(nproc)" --directory usr/src/linux-headers-*-common \
        O="$PWD/usr/src/linux-headers-$release" M="$PWD/siw" \
        CONFIG_RDMA_SIW=m CONFIG_DEBUG_INFO_BTF_MODULES= modules
    strip --strip-debug siw/siw.ko
    mv siw/siw.ko "$destination/"
}

has_siw() {
    [[ -f $destination/siw.ko ]] || grep -q '/siw\.ko' "$destination"/modules/*/modules.dep
}

[[ -d $destination ]] || fetch_kernel
[[ $driver != siw ]] || has_siw || build_siw
