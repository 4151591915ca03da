# Completion for lupe, which answers from its tools' own option tables.
_lupe() {
    local cur words cword kind offset
    _init_completion -n : || return
    {
        read -r kind offset
        mapfile -t COMPREPLY
    } < <("$1" -e 'require "lupe.shell"(...)' -- "${words[@]:1:cword}" 2>/dev/null)
    COMPREPLY=("${COMPREPLY[@]%%$'\t'*}")
    case $kind in
    command) _command_offset $((offset + COMP_CWORD - cword)) ;;
    files) _filedir ;;
    esac
    __ltrim_colon_completions "$cur"
}
complete -F _lupe lupe
