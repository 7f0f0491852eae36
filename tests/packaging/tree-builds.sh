#!/bin/bash
# The commands of the README and the tutorial that install, by a user with sudo who has only git and the URL.
# shellcheck source=tree.sh
source "$(dirname "$0")/tree.sh"
# shellcheck source=../manual/pages.sh
source "$(dirname "$0")/../manual/pages.sh"

clone_as_alice() {
    apt-get -qq update
    apt_install git sudo
    useradd --create-home --shell /bin/bash alice
    echo 'alice ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/alice
    chown --recursive alice /srv/farpage.git
    as alice 'git clone --quiet file:///srv/farpage.git'
}

# An earlier answer would be read by sudo.
answer_when_asked() {
    until grep --quiet --no-messages -e 'Run it now' -e '^E: ' demo; do
        sleep 1
    done
    echo y
}

test_scripts_package() {
    clone_as_alice
    as alice 'cd farpage; scripts/package'
    as alice 'cd farpage; git status --porcelain --ignored' >status
    [[ $(<status) == '!! build-packages/' ]] || fail "the checkout is not clean: $(<status)"
    as alice 'cd farpage/build-packages; sha256sum --check farpage-*.tar.xz.sha256sum'
}

test_the_tutorials_installation() {
    local commands
    clone_as_alice
    echo 'APT::Get::Assume-Yes "true";' >/etc/apt/apt.conf.d/yes
    commands=$(commands_for packages ~alice/farpage/docs/tutorial.md)
    as alice "cd farpage; $commands"
    # A new login, as the tutorial asks.
    as alice 'farpage doctor'
    as alice 'farpage run -m 256M --stats stats.json -- python3 farpage/examples/outliers.py'
    apt_install jq
    expect_paged ~alice/stats.json
}

test_demo_and_meson_install() {
    clone_as_alice
    # The demo asks about the device only on a terminal.
    answer_when_asked | as alice 'cd farpage; script --quiet --return --command scripts/demo /dev/null' |
        tee demo
    expect_text demo 'The outputs are equal'

    find /etc /usr -path /usr/local -prune -o -print | sort >before
    as alice 'cd farpage; sudo meson install -C build && sudo ldconfig' >/dev/null
    find /etc /usr -path /usr/local -prune -o -print | sort | diff before -

    # As scripts/test does next, with a library that the demo's build went without.
    as alice 'cd farpage; source scripts/lib/setup.sh
        install_packages libjerasure-dev; configure build -Djerasure=enabled'

    apt_install bash-completion jq man-db
    as alice 'rm -r farpage'
    expect_paged_sort 'farpage run --local-memory 100M --'
    expect_paged_sort 'LD_PRELOAD=libfarpage-preload.so FARPAGE_LOCAL_MEMORY=100M'
    expect_manuals_and_completion
}

run_tests "$@"
