# shellcheck shell=bash disable=SC2154
# Cargo downloads a yanked version only where a lock file names it, so this makes a package with ours.
export CARGO_HTTP_CAINFO=/etc/ssl/certs/ca-certificates.crt
[[ -s $CARGO_HTTP_CAINFO ]] || CARGO_HTTP_CAINFO=$toolchain/ssl/cacert.pem
install -m644 "$lock" Cargo.lock
cat > Cargo.toml << END
package = { name = "fetcher", edition = "2024" }
lib.path = "lib.rs"
dependencies.$crate = { version = "=${version%+*}", default-features = false }
END
cargo fetch --target x86_64-unknown-linux-gnu
cp "$HOME"/.cargo/registry/cache/*/"$name" "$out"
