# shellcheck shell=bash
# bash completion for felloe, which is asked for the candidates.

_felloe() {
  local line=${COMP_LINE:0:COMP_POINT} paths typed word rest
  COMPREPLY=()
  {
    read -r paths
    IFS= read -r typed
    while IFS=$'\t' read -r word _; do
      # bash replaces only $2: what follows the last = or :, or an open quote.
      rest=${word#"$typed"}
      [[ -z $rest || ${line%"$2"} == *[\'\"] ]] || printf -v rest %q "$rest"
      COMPREPLY+=("$2$rest")
      [[ $word != *= ]] || compopt -o nospace
    done
  } < <("${1/#\~\//$HOME/}" completion bash --line "$line" 2>/dev/null)
  case $paths in
    files) compopt -o default ;;
    folders) compopt -o dirnames ;;
  esac
}

complete -F _felloe felloe
