# shellcheck shell=bash
# Shared by the scripts: installs what is missing. Every step is idempotent.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
target=${CARGO_TARGET_DIR:-$root/target}
export OLDIRON_PROJECT=$root
export PATH=$PATH:$HOME/.cargo/bin:/nix/var/nix/profiles/default/bin:$HOME/.nix-profile/bin:/usr/sbin

log_step() { printf '==> %s\n' "$*" >&2; }
die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}
has_command() { command -v "$1" > /dev/null; }
run_as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

# install_package APT DNF PACMAN: installs the package for this distribution's package manager.
install_package() {
  if has_command apt-get; then
    log_step "installing $1 with apt"
    # Finishes an installation that was interrupted.
    run_as_root dpkg --configure -a
    [[ -n ${apt_is_updated-} ]] || run_as_root apt-get update -qq
    apt_is_updated=1
    run_as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$1" > /dev/null
  elif has_command dnf; then
    log_step "installing $2 with dnf"
    run_as_root dnf install -y "$2"
  elif has_command pacman; then
    log_step "installing $3 with pacman"
    run_as_root pacman -S --needed --noconfirm "$3"
  else
    die "install what Debian calls $1, and run this again"
  fi
}

# require_command COMMAND APT DNF PACMAN: installs the package unless COMMAND is on PATH.
require_command() { has_command "$1" || install_package "${@:2}"; }

# Only what a sandboxed build needs: nix.conf applies to every build on the machine.
configure_new_nix() {
  local settings=("extra-experimental-features = nix-command flakes" "sandbox = true" "sandbox-fallback = false")
  if has_command apt-get; then settings+=("sandbox-paths = /bin/sh=/bin/busybox"); fi
  if ! getent group nixbld > /dev/null; then settings+=("build-users-group ="); fi
  log_step "adding to /etc/nix/nix.conf:"
  run_as_root mkdir -p /etc/nix
  printf '%s\n' "${settings[@]}" | run_as_root tee -a /etc/nix/nix.conf >&2
}

# Every user except root builds through Nix's daemon.
join_nix_daemon() {
  ((EUID != 0)) || return 0
  if has_command apt-get || has_command dnf; then install_package nix-setup-systemd nix-daemon -; fi
  if getent group nix-users > /dev/null; then
    log_step "adding $USER to the group nix-users"
    run_as_root usermod -aG nix-users "$USER"
  fi
}

set_up_nix() {
  local unfinished=$target/nix-setup-unfinished
  if ! has_command nix || [[ -e $unfinished ]]; then
    mkdir -p "$target" && touch "$unfinished"
    require_command nix nix-bin nix nix
    join_nix_daemon
    configure_new_nix
    if ((EUID != 0)); then
      run_as_root systemctl enable nix-daemon.socket
      run_as_root systemctl stop nix-daemon.service
      run_as_root systemctl restart nix-daemon.socket
    fi
    rm "$unfinished"
  fi
  # Debian's Nix takes the sandbox's shell from here, and it has to be static.
  if has_command apt-get && { ! has_command busybox || ldd /bin/busybox &> /dev/null; }; then
    install_package busybox-static - -
  fi
  # New group membership takes effect only at the next login.
  if id -nG "$(id -un)" | grep -qw nix-users && ! id -nG | grep -qw nix-users; then
    exec sg nix-users "exec bash -c $(printf %q "$(printf '%q ' "$0" "$@")")"
  fi
}

# set_up_environment ARGUMENTS…: Nix, the generator, and Nix's settings for this script.
set_up_environment() {
  [[ $(uname -sm) == "Linux x86_64" ]] || die "oldiron builds on x86-64 Linux"
  has_command cargo || die "install Rust 1.96 or newer, and run this again"
  require_command cc gcc gcc gcc
  [[ -f $(cc -print-file-name=crti.o) ]] || install_package libc6-dev glibc-devel glibc
  require_command xz xz-utils xz xz
  require_command bzip2 bzip2 bzip2 bzip2
  set_up_nix "$@"
  [[ -x $target/debug/oldiron ]] || log_step "building the oldiron command"
  cargo build --locked --manifest-path "$root/Cargo.toml" --package oldiron
  oldiron=$target/debug/oldiron
  NIX_CONFIG=$("$oldiron" nix-config)
  export NIX_CONFIG
}
