# shellcheck shell=bash
# Set-up that the scripts share. Source it from the repository's root.

readonly BUILD_PACKAGES=(
    gcc libc6-dev meson ninja-build pkgconf
    libibverbs-dev libisal-dev libjansson-dev liblz4-dev libmicrohttpd-dev libncurses-dev
    libnuma-dev librdmacm-dev libsodium-dev libssl-dev libsystemd-dev liburing-dev
)

say() {
    echo "${0##*/}: $*" >&2
}

fail() {
    say "$@"
    exit 1
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    else
        command -v sudo >/dev/null || fail "there is no sudo; run this as root first: $*"
        sudo "$@"
    fi
}

is_installed() {
    [[ $(dpkg-query --show --showformat '${db:Status-Status}\n' "$1" 2>/dev/null) =~ (^|$'\n')installed ]]
}

install_packages() {
    local package missing=()
    command -v apt-get >/dev/null ||
        fail "this needs Debian or Ubuntu; elsewhere, install the equivalents of $* and run meson"
    for package; do
        is_installed "$package" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    say "installing with apt-get: ${missing[*]}"
    as_root apt-get -qq update || say "some package lists are out of date; trying those at hand"
    # Offline, systemd starts no service that a package brings.
    as_root env DEBIAN_FRONTEND=noninteractive SYSTEMD_OFFLINE=1 \
        apt-get -qq --no-install-recommends install "${missing[@]}" >/dev/null
}

install_build_packages() {
    install_packages "${BUILD_PACKAGES[@]}" "$@"
}

# Fails if the user may not open the device and does not agree to change that. Where there is no
# device at all, farpage itself names the remedy.
ask_for_userfaultfd() {
    local device=/dev/userfaultfd answer='' grant
    [[ -e $device && ! (-r $device && -w $device) ]] || return 0

    grant=(setfacl --modify "user:$(id -un):rw" "$device")
    say "farpage needs $device, which you may not open. This allows it until the next boot:"
    echo "    sudo ${grant[*]}" >&2
    say "your programs can then pause the kernel at a page fault, which helps some kernel exploits"
    [[ ! -t 0 ]] || read -r -p "Run it now? [y/N] " answer
    [[ $answer == [yY]* ]] && install_packages acl && as_root "${grant[@]}"
}

# usage: configure DIRECTORY [MESON OPTION]...
configure() {
    local output again=()
    if [[ -f $1/build.ninja ]]; then
        again=(--reconfigure)
        # Meson remembers that a header was missing, even once its package is installed.
        [[ ! /var/lib/dpkg/status -nt $1/build.ninja ]] || again=(--wipe)
    fi
    output=$(meson setup "${again[@]}" "$@" 2>&1) || {
        echo "$output" >&2
        return 1
    }
}

# usage: build DIRECTORY [MESON OPTION]...
build() {
    say "building in $1/"
    configure "$@" && ninja -C "$1" --quiet
}
