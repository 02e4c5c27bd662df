# shellcheck shell=bash
# Completes gcwhy's commands, options and their values. It takes them from `gcwhy help`.

_gcwhy_offer() {
    mapfile -t COMPREPLY < <(compgen -W "$1" -- "$current")
}

# Extracts a, b and c from the help text "a (the default), b or c".
_gcwhy_choices() {
    echo "${1// (the default)/}" | grep -oE '(\w+, )*\w+ or \w+' | sed 's/,\| or / /g'
}

# Fails unless the option takes a value.
_gcwhy_offer_value() {
    local help=$1 option=$2 nl=$'\n'
    [[ $option =~ ^--?[a-z][a-z-]*$ &&
        $help =~ $nl\ \ (-[a-z],\ )?$option(,\ [a-z-]+)?\ ([A-Z]+)\ +([^$nl]*) ]] || return 1
    case ${BASH_REMATCH[3]} in
    KEY | NAME) _gcwhy_offer "$(_gcwhy_choices "${BASH_REMATCH[4]}")" ;;
    PID) _gcwhy_offer "$(compgen -G '/proc/[0-9]*' | cut -d/ -f3)" ;;
    FILE) compopt -o default ;;
    DIR) compopt -o dirnames ;;
    esac
}

_gcwhy() {
    local program=${1/#\~\//$HOME/} current=$2 previous=$3 command=${COMP_WORDS[1]} help
    COMPREPLY=()
    if ((COMP_CWORD == 1)) || [[ $command == help ]]; then
        _gcwhy_offer "$("$program" help | sed -nE 's/^  ([a-z]+) +[A-Z].*/\1/p') --help --version"
        return
    fi
    help=$("$program" help "$command" 2>/dev/null)
    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}

    if [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " == *" -- "* ]]; then
        [[ $previous == -- ]] && mapfile -t COMPREPLY < <(compgen -c -- "$current")
        compopt -o default -o filenames
    elif _gcwhy_offer_value "$help" "$previous"; then
        return
    elif [[ $current == -* ]]; then
        _gcwhy_offer "$(sed -nE 's/^  (-[a-z], )?(--[a-z-]+).*/\2/p' <<<"$help")"
    else
        compopt -o default
    fi
}

complete -F _gcwhy gcwhy
