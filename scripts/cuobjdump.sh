#!/usr/bin/env bash
# Prints the path of a cuobjdump: the one on PATH, else conda-forge's, installed under build/.
set -euo pipefail
prefix=$(cd "$(dirname "$0")/.." && pwd)/build/cuobjdump

command -v cuobjdump && exit
[[ -x $prefix/bin/cuobjdump ]] ||
  micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge cuda-cuobjdump >&2
echo "$prefix/bin/cuobjdump"
