#!/bin/bash
# Runs the fork scenarios on Debian 13's glibc, which blocks every signal around its clone.
# shellcheck source=compat.sh
source "$(dirname "$0")/compat.sh"
PATH=$PATH:/usr/sbin

tree=${XDG_CACHE_HOME:-$HOME/.cache}/farpage/trixie
libraries=$tree/usr/lib/x86_64-linux-gnu

# Only unpacked, so nothing in the tree is run as root and nothing is mounted.
build_tree() {
    local mirror
    need debootstrap
    ((EUID == 0)) || skip "debootstrap needs root"
    # shellcheck disable=SC2016 # The dollar sign is for apt.
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
    [[ $mirror ]] || skip "apt has no Debian mirror"
    rm -rf "$tree.part"
    mkdir -p "$tree.part"
    debootstrap --foreign --variant=minbase trixie "$tree.part" "$mirror" >/dev/null
    mv "$tree.part" "$tree"
}

[[ -d $tree ]] || build_tree
export SCENARIO_LOADER="$libraries/ld-linux-x86-64.so.2 --library-path $libraries"
$SCENARIO_LOADER "$libraries/libc.so.6" | grep 'version 2\.41' || fail "$tree has no glibc 2.41"
for program in forks invisibility; do
    "$(dirname "$0")/scenarios.sh" $program
done
