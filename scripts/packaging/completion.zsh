#compdef lupe
# Completion for lupe, which answers from its tools' own option tables.
local -a lines choices
lines=("${(@f)$(${~words[1]} -e 'require "lupe.shell"(...)' -- "${(@Q)words[2,CURRENT]}" 2>/dev/null)}")
choices=("${(@)${(@)lines[2,-1]//:/\\:}//$'\t'/:}")
case $lines[1] in
command\ *)
    shift ${lines[1]#* } words
    (( CURRENT -= ${lines[1]#* } ))
    _normal
    ;;
files) _files ;;
*) _describe lupe choices ;;
esac
