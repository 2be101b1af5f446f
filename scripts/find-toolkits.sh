#!/usr/bin/env bash
# Writes this machine's GPU toolkits and two of its CPython versions into FOLDER, where
# examples/felloe.toml reads the defaults of its params.
set -euo pipefail
folder=${1:?usage: find-toolkits.sh FOLDER}

gpus=()
if nvcc=$(command -v nvcc); then
  gpus+=(cuda)
  echo "CUDA: building with $nvcc"
else
  echo "CUDA: left out, since there is no nvcc on PATH"
fi
if clang=$(PATH=$PATH:/opt/rocm/bin && command -v amdclang++ || command -v clang++-22); then
  gpus+=(rocm)
  echo "HIP: building with $clang"
else
  echo "HIP: left out, since there is no amdclang++ or clang++-22"
fi

usable='
import ensurepip, os, sys, sysconfig
assert sys.version_info >= (3, 9) and not sysconfig.get_config_var("Py_GIL_DISABLED")
assert os.path.exists(sysconfig.get_path("include") + "/Python.h")
print("%d.%d" % sys.version_info[:2])'
mapfile -t pythons < <(
  for python in python3 python3.{9..20} /opt/python/cp3*/bin/python \
    "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3*/bin/python \
    "${UV_PYTHON_INSTALL_DIR:-${XDG_DATA_HOME:-$HOME/.local/share}/uv/python}"/cpython-*/bin/python; do
    "$python" -I -c "$usable" 2>/dev/null || true
  done | sort -uV | tail -n 2
)
echo "CPython: building for ${pythons[*]}"

mkdir -p "$folder"
printf '%s\n' "${gpus[@]}" >"$folder/gpus"
printf '%s\n' "${pythons[@]}" >"$folder/pythons"
