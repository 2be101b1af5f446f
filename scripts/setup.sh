#!/usr/bin/env bash
# Installs what is missing of the named groups. A group is scripts/packages/GROUP.KIND and
# GROUP/*.KIND: apt with apt-get, pip into build/venv, conda from conda-forge into build/conda,
# and deb unpacked into build/deb, for Debian packages that would replace one of the machine's.
# Without apt-get, it only names the Debian packages.
set -euo pipefail
cd "$(dirname "$0")/.."

listed() {
  local kind=$1 group
  shift
  for group in "$@"; do
    find scripts/packages \( -path "*/packages/$group.$kind" -o -path "*/$group/*.$kind" \) -exec cat {} +
  done | sort -u
}

install_debian_packages() {
  local missing=() as_root=() package
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  if ! command -v apt-get >/dev/null; then
    echo "no apt-get here; going on as if these were installed: ${missing[*]}" >&2
    return 0
  fi
  echo "installing: ${missing[*]}" >&2
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

install_python_packages() {
  local missing=() package
  for package in "$@"; do
    grep -qsxF "$package" build/venv/installed || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  echo "installing into build/venv: ${missing[*]}" >&2
  [[ -x build/venv/bin/pip ]] || python3 -m venv build/venv
  build/venv/bin/pip install --quiet --disable-pip-version-check "${missing[@]}"
  printf '%s\n' "${missing[@]}" >>build/venv/installed
}

install_conda_packages() {
  local missing=() verb=install package
  for package in "$@"; do
    grep -qsxF "$package" build/conda/installed || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  echo "installing into build/conda: ${missing[*]}" >&2
  [[ -d build/conda/conda-meta ]] || verb=create
  micromamba "$verb" --quiet --yes --prefix "$(realpath -m build/conda)" --channel conda-forge "${missing[@]}" >&2
  printf '%s\n' "${missing[@]}" >>build/conda/installed
}

unpack_debian_packages() {
  local package
  for package in "$@"; do
    ! grep -qsxF "$package" build/deb/installed || continue
    echo "unpacking into build/deb: $package" >&2
    mkdir -p build/deb
    (cd build/deb && apt-get download -qq "$package" 2>/dev/null && dpkg -x ./*.deb . && rm ./*.deb)
    echo "$package" >>build/deb/installed
  done
}

mapfile -t unpacked_packages < <(listed deb "$@")
mapfile -t conda_packages < <(listed conda "$@")
mapfile -t debian_packages < <(listed apt "$@")
mapfile -t python_packages < <(listed pip "$@")
install_debian_packages "${debian_packages[@]}"
install_python_packages "${python_packages[@]}"
install_conda_packages "${conda_packages[@]}"
unpack_debian_packages "${unpacked_packages[@]}"
