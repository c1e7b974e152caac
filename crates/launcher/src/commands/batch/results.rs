//! A batch's results file: JSON lines, each synced to disk before the next prompt starts.

use std::collections::HashMap;
use std::fs::{self, File, Metadata};
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use oldiron_formats::parse_versioned;
use oldiron_formats::results::{Completion, GenerationParams, Record, Request, VERSION};

use super::prompts::Prompt;
use super::provenance::Provenance;

pub struct Results {
    path: PathBuf,
    file: File,
    /// The file's length after the last write. None for a pipe or a terminal.
    length: Option<u64>,
    provenance: Provenance,
    /// The number of results for each request. Matching by content lets the user edit the prompts.
    completed: HashMap<Request, usize>,
    /// The same for records of release 0.1.0, which dropped a prompt's id.
    completed_without_id: HashMap<Request, usize>,
}

/// Whether `line` is a record that a power failure or a full disk has truncated.
fn is_torn(line: &[u8]) -> bool {
    let written = line.split(|byte| *byte == 0).next().unwrap_or_default();
    let start = b"{\"version\":";
    !line.ends_with(b"\n") && (written.starts_with(start) || start.starts_with(written))
}

fn is_same_file(file: &File, other: io::Result<Metadata>) -> bool {
    let identity = |metadata: io::Result<Metadata>| metadata.ok().map(|it| (it.dev(), it.ino()));
    identity(file.metadata()) == identity(other)
}

fn duplicate_stdout() -> io::Result<File> {
    Ok(io::stdout().as_fd().try_clone_to_owned()?.into())
}

/// Decrements the count of `request`, and returns false if it was 0.
fn try_decrement(counts: &mut HashMap<Request, usize>, request: &Request) -> bool {
    counts.get_mut(request).filter(|count| **count > 0).map(|count| *count -= 1).is_some()
}

impl Results {
    pub fn open(path: &Path, provenance: Provenance) -> Result<Self> {
        let open = || {
            let is_stream = fs::metadata(path).is_ok_and(|metadata| !metadata.is_file());
            let file = match duplicate_stdout() {
                // A socket, such as systemd's, cannot be reopened by path.
                Ok(stream) if is_stream && is_same_file(&stream, fs::metadata(path)) => stream,
                _ => File::options().read(!is_stream).append(true).create(true).open(path)?,
            };
            let (completed, completed_without_id) = Default::default();
            let mut results =
                Self { path: path.into(), file, length: None, provenance, completed, completed_without_id };
            if !is_stream {
                results.load()?;
            }
            anyhow::Ok(results)
        };
        open().with_context(|| format!("cannot keep results in {}", path.display()))
    }

    fn load(&mut self) -> Result<()> {
        self.file.try_lock().map_err(|_| anyhow!("another batch is writing to it"))?;
        let (mut reader, mut line, mut length) = (BufReader::new(self.file.try_clone()?), Vec::new(), 0);
        for line_number in 1.. {
            line.clear();
            if reader.read_until(b'\n', &mut line)? == 0 {
                break;
            }
            // An editor on Windows may have put a byte-order mark first.
            let json = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
            match parse_versioned::<Record>(json, VERSION) {
                Ok(record) => {
                    self.add_record(record)?;
                    if !line.ends_with(b"\n") {
                        self.file.write_all(b"\n")?;
                    }
                }
                Err(_) if json.trim_ascii().is_empty() => {}
                Err(_) if is_torn(json) => self.file.set_len(length)?,
                Err(error) => return Err(error.context(format!("line {line_number} is not a batch's result"))),
            }
            length += line.len() as u64;
        }
        self.length = Some(self.file.metadata()?.len());
        // Syncs the directory, so that a new file survives a system crash.
        Ok(File::open(self.path.canonicalize()?.parent().context("it has no parent directory")?)?.sync_all()?)
    }

    fn add_record(&mut self, record: Record) -> Result<()> {
        let differences = self.provenance.list_differences(&record);
        ensure!(
            differences.is_empty(),
            "its results were generated with different parameters: {}.\n  Run the batch as before, or choose another --output.",
            differences.join("; ")
        );
        let counts = if record.params.is_some() { &mut self.completed } else { &mut self.completed_without_id };
        *counts.entry(record.request).or_default() += 1;
        Ok(())
    }

    pub fn list_pending<'a>(&mut self, prompts: &'a [Prompt]) -> Vec<&'a Prompt> {
        let mut is_completed = |request: &Request| {
            try_decrement(&mut self.completed, request)
                || try_decrement(&mut self.completed_without_id, &Request { id: None, ..request.clone() })
        };
        prompts.iter().filter(|prompt| !is_completed(&prompt.request)).collect()
    }

    pub fn get_params(&self) -> &GenerationParams {
        &self.provenance.params
    }

    pub fn can_resume(&self) -> bool {
        self.length.is_some()
    }

    pub fn is_standard_output(&self) -> bool {
        is_same_file(&self.file, duplicate_stdout().and_then(|stream| stream.metadata()))
    }

    /// An editor saves by replacing the file, and every later write to the old one would be lost.
    fn require_unmodified(&self, length: u64) -> Result<()> {
        ensure!(
            is_same_file(&self.file, fs::metadata(&self.path)) && self.file.metadata()?.len() == length,
            "another program has changed, moved or removed {}, so the batch stops.\n  \
            The same command generates the results that the file lacks.",
            self.path.display()
        );
        Ok(())
    }

    pub fn append(&mut self, prompt: &Prompt, completion: Completion) -> Result<()> {
        let Provenance { model, params } = self.provenance.clone();
        let request = prompt.request.clone();
        let record = Record { version: VERSION, line: prompt.line, model, request, completion, params: Some(params) };
        let line = serde_json::to_string(&record)? + "\n";
        let path = self.path.display();
        let Some(length) = self.length else {
            return self.file.write_all(line.as_bytes()).with_context(|| format!("cannot write to {path}"));
        };
        self.require_unmodified(length)?;
        self.file.write_all(line.as_bytes()).and_then(|()| self.file.sync_data()).map_err(|error| {
            let _ = self.file.set_len(length);
            anyhow!("cannot save to {path}: {error}. Earlier results are safe, and the same command resumes")
        })?;
        let length = *self.length.insert(length + line.len() as u64);
        self.require_unmodified(length)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn complete_prompts(path: &Path, prompts: &[Prompt]) {
        let mut results = Results::open(path, Provenance::default()).unwrap();
        for prompt in results.list_pending(prompts) {
            results.append(prompt, Completion::default()).unwrap();
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn resuming_after_truncation_at_any_byte_gives_the_same_file(texts in prop::collection::vec("a|b|.{0,9}", 1..6), cut: prop::sample::Index) {
            let directory = tempfile::tempdir().unwrap();
            let path = directory.path().join("results");
            let prompts: Vec<_> = (1..).zip(texts).map(|(line, prompt)| Prompt { line, request: Request { prompt, ..Request::default() } }).collect();
            complete_prompts(&path, &prompts);
            let complete_file = std::fs::read(&path).unwrap();
            std::fs::write(&path, &complete_file[..cut.index(complete_file.len())]).unwrap();
            complete_prompts(&path, &prompts);
            prop_assert_eq!(std::fs::read(&path).unwrap(), complete_file);
        }
    }

    #[test]
    fn an_unrelated_file_is_not_modified() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "my notes").unwrap();
        assert!(Results::open(file.path(), Provenance::default()).is_err());
        assert_eq!(std::fs::read(&file).unwrap(), b"my notes");
    }
}
