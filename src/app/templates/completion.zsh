#compdef git-skillopt
#description train skills, CLAUDE.md and AGENTS.md
local -a found
found=(${(f)"$(git-skillopt complete -- "${(@Q)words[1,CURRENT]}" 2>/dev/null)"})
found=("${(@)${(@)found//:/\\:}/$'\t'/:}")
_describe 'git skillopt' found
