//! Parses and computes Nix store paths.

use std::env;

use camino::Utf8PathBuf;
use sha2::{Digest, Sha256};

/// `mesa-25.2.6-llvm` from `/nix/store/HASH-mesa-25.2.6-llvm.drv`.
pub fn get_derivation_name(derivation: &str) -> &str {
    let file = derivation.rsplit('/').next().unwrap_or_default();
    file.split_once('-').map_or(file, |(_, name)| name).trim_end_matches(".drv")
}

/// The store path of a fixed-output file or tree. Computed here, because asking Nix costs a process per path.
pub fn compute_fixed_output_path(name: &str, sha256: &str, is_tree: bool) -> Utf8PathBuf {
    const ALPHABET: &[u8; 32] = b"0123456789abcdfghijklmnpqrsvwxyz";
    let store = env::var("NIX_STORE_DIR").unwrap_or_else(|_| "/nix/store".into());
    let fingerprint = match is_tree {
        true => format!("source:sha256:{sha256}:{store}:{name}"),
        false => {
            let digest = hex::encode(Sha256::digest(format!("fixed:out:sha256:{sha256}:")));
            format!("output:out:sha256:{digest}:{store}:{name}")
        }
    };
    let mut compressed_hash = [0_u8; 21];
    for (index, byte) in Sha256::digest(fingerprint).iter().enumerate() {
        compressed_hash[index % 20] ^= byte;
    }
    let encode_digit = |index: usize| {
        let pair = u16::from_le_bytes([compressed_hash[index * 5 / 8], compressed_hash[index * 5 / 8 + 1]]);
        char::from(ALPHABET[usize::from(pair >> (index * 5 % 8)) & 31])
    };
    format!("{store}/{}-{name}", (0..32).rev().map(encode_digit).collect::<String>()).into()
}
