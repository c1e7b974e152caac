//! Embeds what a bundle is built from, so that an installed `oldiron` needs no checkout.

use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{env, fs};

use walkdir::WalkDir;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // Nix builds in a pruned workspace, and sets this variable to the tree to embed.
    let root = env::var("OLDIRON_EMBED_ROOT").or_else(|_| env::var("CARGO_MANIFEST_DIR").map(|here| here + "/.."))?;
    let root = Path::new(&root).canonicalize()?;
    let (mut files, mut hasher) = (String::new(), DefaultHasher::new());
    for name in include_str!("embedded.txt").lines() {
        println!("cargo::rerun-if-changed={}", root.join(name).display());
        for entry in WalkDir::new(root.join(name)).sort_by_file_name() {
            let entry = entry?;
            if entry.file_type().is_file() {
                let name = entry.path().strip_prefix(&root)?;
                (name, fs::read(entry.path())?).hash(&mut hasher);
                writeln!(files, "({name:?}, include_bytes!({:?})),", entry.path())?;
            }
        }
    }
    let code = format!(
        "const EMBEDDED_ID: &str = \"{:016x}\";\nconst EMBEDDED: &[(&str, &[u8])] = &[{files}];",
        hasher.finish()
    );
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("embedded.rs"), code)?)
}
