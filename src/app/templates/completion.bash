# shellcheck shell=bash
# Git's own completion calls this for `git skillopt`.
_git_skillopt() {
    local line typed=("${COMP_WORDS[@]:0:COMP_CWORD+1}")
    COMPREPLY=()
    while IFS= read -r line; do
        printf -v line %q "${line%%$'\t'*}"
        [[ $line == */ ]] || line+=' '
        COMPREPLY+=("$line")
    done < <(git-skillopt complete -- "${typed[@]}" 2>/dev/null)
}
complete -o nospace -F _git_skillopt git-skillopt
