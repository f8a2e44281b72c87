# shellcheck shell=bash
# Checks and installs what the scripts of this repository need. To be sourced.

# The commit of the latest release, which compatibility is tested against.
export RELEASED=8e1578c2c9bd0ba3b1a229dbcfa839904206562c
# Where downloaded programs are kept.
TOOLS=${CLUSTER_TOOLS:-$HOME/.cache/lastcall/tools}

fail() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# Succeeds only where a test cluster can run, and otherwise says what to do.
require_cluster_host() {
  local instead="'make unit' needs no cluster."
  [ "$(uname -s)" = Linux ] ||
    fail "the test cluster needs Linux, and this is $(uname -s). Use a Debian or Ubuntu virtual machine. $instead"
  command -v apt-get >/dev/null ||
    fail "the test cluster is made of Debian packages, and apt-get is missing. Use Debian or Ubuntu. $instead"
  [ "$(id -u)" = 0 ] ||
    fail "the test cluster needs root, to make namespaces and cgroups. Run it as root, best in a virtual machine. $instead"
}

require_image_name() {
  [[ $1 =~ ^[a-z0-9][a-z0-9._:/-]*:[A-Za-z0-9_][A-Za-z0-9._-]*$ ]] ||
    fail "'$1' is not an image name with a tag, such as registry.example.com/lastcall:0.1.0"
}

require_cargo() {
  command -v cargo >/dev/null || fail "cargo is missing. Install Rust 1.95 or later from https://rustup.rs"
}

require_packages() {
  local package missing=()
  for package; do
    [ "$(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  [ "$(id -u)" = 0 ] || fail "packages are missing. Install them with: sudo apt-get install ${missing[*]}"
  echo "Installing ${missing[*]}" >&2
  apt-get update -qq >&2
  DEBIAN_FRONTEND=noninteractive apt-get install -qqy --no-install-recommends "${missing[@]}" >/dev/null
}

# require_conda FOLDER PROGRAM SPEC...: installs the specs from conda-forge unless FOLDER has PROGRAM.
require_conda() {
  local folder=$1 program=$2
  shift 2
  [ ! -x "$folder/bin/$program" ] || return 0
  command -v micromamba >/dev/null ||
    fail "micromamba is needed to install $* from conda-forge. Put it on PATH: https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
  echo "Installing $*" >&2
  micromamba create -qy -p "$folder" -c conda-forge "$@" >&2 || {
    rm -rf "$folder"
    fail "could not install $*. 'micromamba search -c conda-forge ${1%%=*}' lists the versions."
  }
}

# require_unpacked PROGRAM PACKAGE: puts a program from Debian on PATH. Installing it would start a server.
require_unpacked() {
  local folder=$TOOLS/debian work
  [[ :$PATH: == *:$folder/usr/bin:* ]] || export PATH=$PATH:$folder/usr/bin
  ! command -v "$1" >/dev/null || return 0
  command -v apt-get >/dev/null || fail "$1 is missing. Debian has it in the package $2."
  echo "Unpacking $2" >&2
  [ "$(id -u)" != 0 ] || apt-get update -qq >&2
  mkdir -p "$folder"
  work=$(mktemp -d)
  (cd "$work" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$2" && dpkg --extract ./*.deb "$folder")
  rm -r "$work"
}
