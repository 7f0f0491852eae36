# shellcheck shell=bash
# Completion for farpage-bench, which has no --help=tsv. It is read from the prose of --help.

_farpage_bench_commands() {
    [[ $1 != *'Each command has --help.'* ]] || sed -En 's/^  ([a-z][a-z-]*)  .*/\1/p' <<<"$1"
}

# usage: _farpage_bench_value_of FLAG HELP
# Prints what the help calls the flag's value, or nothing for a switch.
_farpage_bench_value_of() {
    local short long value
    while IFS=, read -r short long value; do
        [[ $1 != "$short" && $1 != "$long" ]] || echo "$value"
    done < <(sed -En 's/^  ((-.), )?(--[a-z0-9-]+) ([^ ]+).*/\2,\3,\4/p' <<<"$2")
}

_farpage_bench_offer() {
    mapfile -t COMPREPLY < <(compgen -W "$1" -- "$cur")
}

_farpage_bench_offer_value() {
    [[ $1 != *'|'* ]] || _farpage_bench_offer "$(tr '|' '\n' <<<"$1" | grep -v '[A-Z]')"
    case $1 in
    FILE | PAGE) _filedir ;;
    DIR*) _filedir -d ;;
    esac
}

# usage: _farpage_bench_offer_program WORD_NUMBER
# COMP_WORDS is also split at = and :, so the program's place in it is further on.
_farpage_bench_offer_program() {
    local before passed='' offset=0
    printf -v before %s "${words[@]:0:$1}"
    while [[ $passed != "$before" ]] && ((offset < COMP_CWORD)); do
        passed+=${COMP_WORDS[offset++]}
    done
    _command_offset $offset
}

_farpage_bench() {
    local cur prev words cword split help at=1 value
    _init_completion -s -n : || return

    local command=("${words[0]/#\~\//$HOME/}")
    help=$("${command[@]}" --help 2>/dev/null) || return
    # Only a word that the help lists is ever run.
    while [[ $(_farpage_bench_commands "$help") ]]; do
        if ((at == cword)); then
            _farpage_bench_offer "$(_farpage_bench_commands "$help") ${cur:+--help}"
            return
        fi
        _farpage_bench_commands "$help" | grep -qxF -- "${words[at]}" || return
        command+=("${words[at++]}")
        help=$("${command[@]}" --help 2>/dev/null) || return
    done

    local usage=${help%%$'\n\n'*}
    if [[ $usage == *' '@(PROGRAM|COMMAND)' '* ]]; then
        while ((at < cword)) && [[ ${words[at]} == -* && ${words[at]} != -- ]]; do
            [[ ! $(_farpage_bench_value_of "${words[at]}" "$help") ]] || at=$((at + 1))
            at=$((at + 1))
        done
        if ((at < cword)) || [[ $at == "$cword" && ${words[at]} != -* ]]; then
            [[ ${words[at]} != -- ]] || at=$((at + 1))
            _farpage_bench_offer_program $at
            return
        fi
    fi

    value=$(_farpage_bench_value_of "$prev" "$help")
    if [[ $value || $split == true ]]; then
        _farpage_bench_offer_value "$value"
    elif [[ $cur != -* && $usage == *FILE* ]]; then
        _filedir
    else
        _farpage_bench_offer "$(sed -En 's/^  (-., )?(--[a-z0-9-]+).*/\2/p' <<<"$help"$'\n  --help' | sort -u)"
    fi
}

complete -F _farpage_bench farpage-bench
