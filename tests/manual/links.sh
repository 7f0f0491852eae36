#!/bin/bash
# The manual's links lead somewhere, and its index leads to every page.
# shellcheck source=../harness/harness.sh
source "$(dirname "$0")/../harness/harness.sh"
# shellcheck source=pages.sh
source "$(dirname "$0")/pages.sh"
shopt -s globstar

readonly BROKEN_LINKS=$CHECKOUT/tests/manual/broken_links.py

test_every_link_resolves() {
    "$BROKEN_LINKS" "$CHECKOUT"/*.md "$CHECKOUT"/docs/**/*.md || fail "these links lead nowhere"
}

test_broken_links_are_found() {
    printf '%s\n' "# A page's title" '```sh' '# A comment' '```' \
        '[good](page.md#a-pages-title) [no file](gone.md) [no heading](#a-comment)' >page.md
    expect_status 1 "$BROKEN_LINKS" page.md >found
    printf 'page.md: %s\n' gone.md '#a-comment' | diff - found
}

test_the_index_lists_every_page() {
    local page
    cd "$CHECKOUT/docs"
    for page in **/*.md; do
        [[ $page == README.md ]] || grep -qF "]($page)" README.md || fail "the index lacks $page"
    done
}

run_tests "$@"
