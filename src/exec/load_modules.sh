#!/usr/bin/env bash
# `load NAME…` or `unload NAME…`: does that after a purge, and prints the environment. Not strict,
# since the module systems' own scripts are not.
export USER=${USER:-$(id -un)}
for init in "${MODULESHOME:-/nonexistent}/init/bash" /etc/profile.d/{lmod,z00_lmod,modules}.sh \
  /usr/share/{lmod/lmod,modules,Modules}/init/bash; do
  if [[ $(type -t module) != function && -r $init ]]; then
    # shellcheck source=/dev/null
    . "$init" >&2
  fi
done
[[ $(type -t module) == function ]] || exit 97
[[ -z $LOADEDMODULES ]] || module purge >&2
for name in "${@:2}"; do
  if [[ $1 == unload ]]; then
    module --force unload "$name" >&2
    continue
  fi
  module load "$name" >&2 || exit
  module is-loaded "$name" >&2 || { echo "$name is not loaded" >&2; exit 1; }
done
exec /usr/bin/env -0
