//! Memory sizes. Memory is sized in powers of two, so `GB` means `GiB`.

use anyhow::{Result, bail, ensure};

pub const MIB: u64 = 1 << 20;
pub const GIB: u64 = 1 << 30;

pub fn parse_memory_size(text: &str) -> Result<u64> {
    let text = text.trim();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let Ok(amount) = number.trim().parse::<f64>() else {
        bail!("`{text}` is not a size: write it like `1 GiB`, `1.5 GiB` or `1024 MiB`");
    };
    let unit = match unit.to_lowercase().as_str() {
        "g" | "gb" | "gi" | "gib" => GIB,
        "m" | "mb" | "mi" | "mib" => MIB,
        "" => bail!("`{text}` is ambiguous without a unit: write `{text} GiB` or `{text} MiB`"),
        _ => bail!("unknown unit `{unit}`: use GiB, GB, MiB or MB"),
    };
    let bytes = (amount * unit as f64) as u64;
    ensure!(
        (16 * MIB..=256 * GIB).contains(&bytes),
        "`{text}` is out of range: a GPU's memory size is 16 MiB to 256 GiB"
    );
    Ok(bytes)
}

pub fn format_size(bytes: u64) -> String {
    if bytes.is_multiple_of(GIB) { format!("{} GiB", bytes / GIB) } else { format!("{} MiB", bytes / MIB) }
}
