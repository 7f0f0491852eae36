#!/bin/bash
# The manual pages render without a warning, and hold every word of every command's --help.
# shellcheck source=help.sh
source "$(dirname "$0")/help.sh"

# usage: render PAGE
render() {
    need man
    LC_ALL=C.UTF-8 MANWIDTH=80 man --warnings=w --local-file "$1" >page 2>warnings
    [[ ! -s warnings ]] || fail "$(<warnings)"
}

squeeze() {
    tr -d ' \n`'
}

# usage: expect_whole_help PROGRAM FEWEST_COMMANDS
expect_whole_help() {
    local words page help
    render "$BUILD_DIR/packaging/$1.1"
    page=$(sed /^DESCRIPTION$/d page | squeeze)
    commands_under "$1" >commands
    (($(wc -l <commands) >= $2)) || fail "too few commands: $(<commands)"
    while read -ra words; do
        help=$("${words[@]}" --help | sed '1s/^.sage://; /^Each command has/d' | squeeze)
        [[ $page == *"$help"* ]] || fail "the page differs from the help of ${words[*]}: $(<page)"
    done <commands
    lexgrog "$BUILD_DIR/packaging/$1.1" >whatis
    expect_text whatis "\"$1 - "
}

test_farpage() {
    expect_whole_help farpage 11
    expect_text page '^ +-m, --local-memory SIZE$'
    expect_text page '^ +--spill-dir DIR[|]none$'
    expect_text page '^ +--max-spill SIZE$'
}

test_the_server() {
    expect_whole_help farpage-memserver 1
}

test_the_benchmarks() {
    expect_whole_help farpage-bench 8
}

test_help_that_looks_like_roff_stays_text() {
    cat >odd <<'PROGRAM'
#!/bin/sh
printf 'usage\todd\n'
printf 'text\t%s\n' '.so nowhere' "'br" '\fBplain @VERSION@'
PROGRAM
    chmod +x odd
    "$PACKAGING/man/render.py" "$PACKAGING/man/farpage.1.in" odd 1.0 /doc >odd.1
    render odd.1
    expect_text page "\.so nowhere 'br \\\\fBplain @VERSION@"
}

run_tests "$@"
