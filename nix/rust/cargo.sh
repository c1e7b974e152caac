# shellcheck shell=bash disable=SC2154
# Enters a workspace that has only $members, and defines build_package for the script that follows.
enter "$src"
sed -i "s|^members = .*|members = $members|" Cargo.toml

export RUSTFLAGS="-Clinker-features=-lld --remap-path-prefix=$rust=rust --remap-path-prefix=$vendor/crates=vendor"
if [[ -n $staticLinker ]]; then
  install "$staticLinker" static-cc
  RUSTFLAGS+=" -Ctarget-feature=+crt-static -Crelocation-model=static -Clinker=$PWD/static-cc"
fi

build_package() {
  # Naming the target keeps the static linking away from build scripts and macros.
  cargo build --offline --release --jobs "$jobs" --target x86_64-unknown-linux-gnu --package "$package" \
    --config 'source.crates-io.replace-with="vendor"' --config "source.vendor.directory='$vendor/crates'"
}
