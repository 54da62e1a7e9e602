# shellcheck shell=bash
# What the deployment scripts share: nothing changes until the plan has been shown and agreed to.

answer=ask

fail() {
    echo "${0##*/}: $*" >&2
    exit 2
}

# Returns only if the plan that was just printed is to be carried out.
confirm() {
    [[ $answer != no ]] || exit 0
    if [[ $answer == ask ]]; then
        read -r -p "Go ahead? [y/N] " answer || true
    fi
    [[ ${answer,,} == y || ${answer,,} == yes ]] && return
    echo "Nothing was changed. Answer y, or give --yes." >&2
    exit 1
}
