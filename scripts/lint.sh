#!/usr/bin/env bash
# All the linters. `make lint` installs them first.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH=$PWD/build/venv/bin:$PATH

files() { git ls-files -z --cached --others --exclude-standard -- "$@"; }

files '*.cpp' '*.hpp' '*.c' '*.h' '*.cu' | xargs -0 clang-format-22 --dry-run --Werror
files '*.sh' .ci/run | xargs -0 shellcheck
ruff check --quiet
ruff format --check --quiet
files '*.py' ':!:tests/' ':!:examples/tests/' | xargs -0 mypy --no-error-summary

# clang-tidy takes twice as long without precompiled headers, and cannot read GCC's.
cmake -S . -B build/lint -G Ninja --fresh --log-level=WARNING -DCMAKE_CXX_COMPILER=clang++-22 \
  -DCMAKE_CXX_COMPILER_LAUNCHER= -DCMAKE_CXX_SCAN_FOR_MODULES=OFF --no-warn-unused-cli >/dev/null
ninja -C build/lint -t targets all | grep -o '^[^:]*\.pch' | xargs ninja -C build/lint --quiet
# The fuzzers are in no compile database, and take the flags of their neighbours.
files 'src/*.cpp' 'tests/*.cpp' |
  xargs -0 -P "$(nproc)" -n 4 clang-tidy-22 -p build/lint --quiet
echo "lint: clean"
