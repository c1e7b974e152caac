//! The llama.cpp revision that `oldiron lock` adds.

use std::fs::File;

use anyhow::{Context, Result, ensure};
use camino::Utf8Path;
use flate2::read::GzDecoder;

use super::strip_tag_prefix;

pub enum Revision {
    Commit(String),
    /// As upstream spells it.
    Tag(String),
}

fn is_commit(text: &str) -> bool {
    text.len() == 40 && hex::decode(text).is_ok()
}

impl Revision {
    pub fn parse(input: &str) -> Result<Self> {
        let text = input.trim().to_lowercase();
        let is_number = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
        let release = strip_tag_prefix(&text);
        if release.split('.').count() == 3 && release.split('.').all(is_number) {
            return Ok(Self::Tag(format!("v{release}")));
        }
        if is_commit(&text) {
            return Ok(Self::Commit(text));
        }
        ensure!(
            text.strip_prefix('b').is_some_and(is_number),
            "`{input}` is neither a tag such as v1.0.0 or b9000, nor a commit's 40 hexadecimal digits"
        );
        Ok(Self::Tag(text))
    }

    /// Its name in the lock and in host files.
    pub fn name(&self) -> &str {
        match self {
            Self::Commit(commit) => &commit[..9],
            Self::Tag(tag) => strip_tag_prefix(tag),
        }
    }
}

/// `git archive` writes the commit into the first header of its tarballs, and so does GitHub.
pub fn read_archive_commit(tarball: &Utf8Path) -> Result<String> {
    let read = || -> Option<String> {
        let mut archive = tar::Archive::new(GzDecoder::new(File::open(tarball).ok()?));
        let mut header = archive.entries().ok()?.next()?.ok()?;
        let comment = header.pax_extensions().ok()??.flatten().find(|field| field.key() == Ok("comment"))?;
        Some(comment.value().ok()?.to_owned()).filter(|text| is_commit(text))
    };
    read()
        .context("the tarball is not a .tar.gz from `git archive`, so it names no commit: give the commit for the tag")
}
