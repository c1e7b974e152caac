//! The files that determine a batch's completions, and their fingerprints.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use oldiron_fit::model;
use oldiron_formats::manifest::hash_stream;
use oldiron_formats::results::InputFile;

use crate::run::user_options::{MODEL, PROJECTOR, UserOptions};

/// Reading a whole model takes a minute on a console's disk, so only this many samples are hashed.
const SAMPLE_COUNT: u64 = 256;
const SAMPLE_BYTES: u64 = 64 << 10;

/// Hashes the file's length and evenly spaced samples, which cover all of a small file.
pub fn compute_fingerprint(path: &Path) -> io::Result<String> {
    let mut file = File::open(path)?;
    let length = file.metadata()?.len();
    let mut sample = length.to_le_bytes().to_vec();
    for start in (0..length).step_by((length / SAMPLE_COUNT).max(SAMPLE_BYTES) as usize) {
        file.seek(SeekFrom::Start(start))?;
        file.by_ref().take(SAMPLE_BYTES).read_to_end(&mut sample)?;
    }
    Ok(hash_stream(sample.as_slice())?[..16].into())
}

/// An unreadable file is no error here: llama.cpp reports it, or does without a part that `--shard` replaces.
fn describe_file(option: &str, path: &str, scale: Option<f32>) -> InputFile {
    let path = Path::new(path);
    // Opening a pipe would block.
    let is_file = fs::metadata(path).is_ok_and(|metadata| metadata.is_file());
    InputFile {
        option: option.into(),
        name: path.file_name().unwrap_or_default().display().to_string(),
        fingerprint: is_file.then(|| compute_fingerprint(path).ok()).flatten(),
        scale,
    }
}

/// Every file but the model's first, whose fingerprint has a field of its own. A draft model is left out,
/// because the main model verifies each of its tokens.
pub fn list_files(user_options: &UserOptions) -> Vec<InputFile> {
    let (prefix, suffixes) = model::split_shard_names(user_options.get(MODEL).unwrap_or_default());
    let later_shards = suffixes[1..].iter().map(|suffix| describe_file("model", &format!("{prefix}{suffix}"), None));
    let projector = user_options.get(PROJECTOR).map(|path| describe_file("mmproj", path, None));
    let extra_files = user_options.extra_files.iter().map(|file| describe_file(&file.option, &file.path, file.scale));
    later_shards.chain(projector).chain(extra_files).collect()
}

fn format_files(files: &[&InputFile]) -> String {
    let format_file = |file: &&InputFile| {
        let scale = file.scale.map(|scale| format!(", scale {scale}")).unwrap_or_default();
        format!("{} (fingerprint {}{scale})", file.name, file.fingerprint.as_deref().unwrap_or("unreadable"))
    };
    if files.is_empty() { "none".into() } else { Vec::from_iter(files.iter().map(format_file)).join(", ") }
}

/// Describes each option whose files differ in contents, order or scale. A file's name may change.
pub fn list_differences(recorded: &[InputFile], current: &[InputFile]) -> Vec<String> {
    let options = BTreeSet::from_iter(recorded.iter().chain(current).map(|file| &file.option));
    let describe_difference = |option: &String| {
        let [old, new] =
            [recorded, current].map(|files| Vec::from_iter(files.iter().filter(|it| it.option == *option)));
        let [old_keys, new_keys] = [&old, &new].map(|files| files.iter().map(|file| (&file.fingerprint, file.scale)));
        (!old_keys.eq(new_keys))
            .then(|| format!("the files of --{option} were {}, and are now {}", format_files(&old), format_files(&new)))
    };
    options.into_iter().filter_map(describe_difference).collect()
}
