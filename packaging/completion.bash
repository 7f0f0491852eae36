# shellcheck shell=bash
# Completion for farpage's programs. They list their own commands, flags and values, in the records
# that libfarpage/options/help.h describes.

# usage: _farpage_column KIND NUMBER [FLAG]
_farpage_column() {
    FLAG=${3-} awk -F '\t' -v kind="$1" -v number="$2" -v any=$(($# < 3)) \
        '$1 == kind && (any || $2 == ENVIRON["FLAG"] || $3 != "" && $3 == ENVIRON["FLAG"]) {
            print $number
        }' <<<"$records"
}

_farpage_offer() {
    mapfile -t COMPREPLY < <(compgen -W "$1" -- "$cur")
}

_farpage_offer_value() {
    _farpage_offer "$(tr '|' '\n' <<<"$1" | grep -v '[A-Z]')"
    case $1 in
    FILE) _filedir ;;
    DIR*) _filedir -d ;;
    esac
}

# usage: _farpage_offer_program WORD_NUMBER
# COMP_WORDS is also split at = and :, so the program's place in it is further on.
_farpage_offer_program() {
    local before passed='' offset=0
    printf -v before %s "${words[@]:0:$1}"
    while [[ $passed != "$before" ]] && ((offset < COMP_CWORD)); do
        passed+=${COMP_WORDS[offset++]}
    done
    _command_offset $offset
}

_farpage() {
    local cur prev words cword split records names operands at=1 values
    _init_completion -s -n : || return

    local command=("${words[0]/#\~\//$HOME/}")
    while :; do
        records=$("${command[@]}" --help=tsv 2>/dev/null) || return
        names=$(_farpage_column command 2)
        [[ $names ]] || break
        if ((at == cword)); then
            _farpage_offer "$names ${cur:+--help}"
            return
        fi
        # Only a word that is listed is ever run.
        grep -qxF -- "${words[at]}" <<<"$names" || return
        command+=("${words[at++]}")
    done

    operands=$(_farpage_column operands 2)
    if [[ $operands == program ]]; then
        while ((at < cword)) && [[ ${words[at]} == -* && ${words[at]} != -- ]]; do
            [[ ! $(_farpage_column flag 5 "${words[at]}") ]] || at=$((at + 1))
            at=$((at + 1))
        done
        if ((at < cword)) || [[ $at == "$cword" && ${words[at]} != -* ]]; then
            [[ ${words[at]} != -- ]] || at=$((at + 1))
            _farpage_offer_program $at
            return
        fi
    fi

    values=$(_farpage_column flag 5 "$prev")
    if [[ $values || $split == true ]]; then
        _farpage_offer_value "$values"
    elif [[ $cur != -* && $operands == files ]]; then
        _filedir
    else
        _farpage_offer "$(_farpage_column flag 2) --help"
    fi
}

complete -F _farpage farpage farpage-bench farpage-memserver
