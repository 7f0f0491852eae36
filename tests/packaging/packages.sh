#!/bin/bash
# A newcomer's way in, on fresh Debian 12 trees: from a git URL to packages, and from those to a paged
# job. It tests the last commit. PACKAGES may name a folder of packages that are built already.
# shellcheck source=../harness/harness.sh
source "$(dirname "$0")/../harness/harness.sh"
PATH=$PATH:/usr/sbin

HERE=$(realpath "$(dirname "$0")")
CHECKOUT=$(realpath "$HERE/../..")
PRISTINE=${XDG_CACHE_HOME:-$HOME/.cache}/farpage/bookworm

bootstrap() {
    local mirror
    # shellcheck disable=SC2016 # The dollar sign is for apt.
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
    [[ $mirror ]] || skip "apt has no Debian mirror"
    rm -rf "$PRISTINE.part"
    mkdir -p "$PRISTINE.part"
    debootstrap --variant=minbase bookworm "$PRISTINE.part" "$mirror" >/dev/null
    mv "$PRISTINE.part" "$PRISTINE"
}

# usage: in_tree SCRIPT [TEST]...
in_tree() {
    "$HERE/enter-tree" "$PWD/tree" env BUILD_DIR=/srv "/srv/tests/packaging/$1" "${@:2}"
}

make_tree() {
    cp --archive "$PRISTINE" tree
    cp /etc/hosts /etc/resolv.conf tree/etc/
    echo force-unsafe-io >tree/etc/dpkg/dpkg.cfg.d/unsafe-io
    mkdir tree/srv/tests
    cp --recursive "$HERE" "$HERE"/../{harness,manual} tree/srv/tests/
}

# usage: build_in_tree TEST
build_in_tree() {
    make_tree
    git clone --quiet --bare --no-local "$CHECKOUT" tree/srv/farpage.git
    in_tree tree-builds.sh "$1"
}

make_tree_with_packages() {
    if [[ ! -d $PACKAGES ]]; then
        build_in_tree test_scripts_package
        mv tree/home/alice/farpage/build-packages "$PACKAGES"
        rm -rf tree
    fi
    make_tree
    install -D --mode 644 --target-directory tree/srv/build-packages "$PACKAGES"/*.deb
}

test_a_build_from_a_git_url() {
    build_in_tree test_demo_and_meson_install
}

test_the_tutorial() {
    build_in_tree test_the_tutorials_installation
}

test_the_packages() {
    make_tree_with_packages
    in_tree tree-installs.sh
    lintian --fail-on error,warning "$PACKAGES"/*.deb
}

test_the_service_and_the_udev_rule() {
    make_tree_with_packages
    "$HERE/enter-tree" "$PWD/tree" sh -c 'apt-get -qq update &&
        apt-get -qq --no-install-recommends install curl dbus ibverbs-providers iproute2 jq systemd udev &&
        apt-get -qq --no-install-recommends install /srv/build-packages/*.deb &&
        dpkg --purge farpage farpage-memserver libfarpage0 libfarpage-dev && groupdel farpage' >/dev/null
    "$CHECKOUT/scripts/guest" --cpus 1 --memory 2048 --timeout 1500 -- "$HERE/guest-boots.sh" "$PWD/tree"
}

need debootstrap
need lintian
((EUID == 0)) || skip "debootstrap needs root"
[[ -d $PRISTINE ]] || bootstrap
built=$(mktemp -d)
trap 'rm -rf "$built"' EXIT
PACKAGES=$(realpath "${PACKAGES:-$built/packages}")
run_tests "$@"
