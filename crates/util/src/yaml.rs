//! YAML parsing with line numbers. No other module names the YAML library.

use std::fmt;

use serde::de::{self, DeserializeOwned, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_saphyr::{
    Error as ParseError, MessageFormatter, Options, Spanned, UserMessageFormatter,
    with_deserializer_from_str_with_options,
};

use crate::names;

#[derive(Debug)]
pub enum ErrorKind {
    UnknownKey {
        key: String,
        expected: Vec<&'static str>,
    },
    DuplicateKey(String),
    /// A key is set under two of its aliases. The error's line is the start of the mapping.
    DuplicateAlias(String),
    Other(String),
}

#[derive(Debug)]
pub struct Error {
    pub kind: ErrorKind,
    /// 1-based.
    pub line: Option<usize>,
}

impl fmt::Display for ErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownKey { key, expected } => {
                // `expected` also lists the aliases, such as `GPU` and `llama_cpp`.
                let is_canonical = |key: &&str| key.chars().all(|c| c.is_ascii_lowercase() || c == '-');
                f.write_str(&names::format_unknown(
                    "key",
                    key,
                    &Vec::from_iter(expected.iter().copied().filter(is_canonical)),
                ))
            }
            Self::DuplicateKey(key) | Self::DuplicateAlias(key) => write!(f, "`{key}` is set twice"),
            Self::Other(message) => f.write_str(message),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.line.iter().try_for_each(|line| write!(f, "line {line}: "))?;
        self.kind.fmt(f)
    }
}

impl std::error::Error for Error {}

impl Error {
    fn new(error: &ParseError, key_path: &serde_path_to_error::Path) -> Self {
        let kind = match error.original_error() {
            ParseError::SerdeUnknownField { field, expected, .. } => {
                ErrorKind::UnknownKey { key: field.clone(), expected: expected.clone() }
            }
            ParseError::DuplicateMappingKey { key: Some(key), .. } => ErrorKind::DuplicateKey(key.clone()),
            other => {
                let message = UserMessageFormatter.format_message(other).replace("missing field", "missing key");
                let is_syntax_error = matches!(other, ParseError::ExternalMessage { .. });
                // Serde reports a duplicate field only as text.
                match message.strip_prefix("duplicate field `").and_then(|rest| rest.strip_suffix('`')) {
                    Some(key) => ErrorKind::DuplicateAlias(key.into()),
                    None if is_syntax_error || key_path.iter().len() == 0 => ErrorKind::Other(message),
                    None => ErrorKind::Other(format!("{key_path}: {message}")),
                }
            }
        };
        Self { kind, line: error.location().map(|location| location.line() as usize) }
    }
}

/// An unquoted `off` or `null` stays text where text is expected, as in `LLAMA_ARG_FLASH_ATTN: off`.
fn create_options() -> Options {
    serde_saphyr::options! { strict_booleans: true, null_as_string: true, with_snippet: false }
}

/// A text with only comments and blank lines is an empty mapping, so the error names the first missing key.
pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T, Error> {
    let is_empty = text.lines().map(str::trim).all(|line| line.is_empty() || line.starts_with('#'));
    let mut track = serde_path_to_error::Track::new();
    with_deserializer_from_str_with_options(if is_empty { "{}" } else { text }, create_options(), |yaml| {
        T::deserialize(serde_path_to_error::Deserializer::new(yaml, &mut track))
    })
    .map_err(|error| Error::new(&error, &track.path()))
}

/// The line of the last key of `key_path`. Within a sequence, it is the first element that has the key.
pub fn find_key_line(text: &str, key_path: &[&str]) -> Option<usize> {
    let finder = KeyFinder(key_path);
    with_deserializer_from_str_with_options(text, create_options(), |yaml| finder.deserialize(yaml)).ok()?
}

#[derive(Clone, Copy)]
struct KeyFinder<'a>(&'a [&'a str]);

impl<'de> DeserializeSeed<'de> for KeyFinder<'_> {
    type Value = Option<usize>;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for KeyFinder<'_> {
    type Value = Option<usize>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a mapping or a sequence")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut line = None;
        while let Some(key) = map.next_key::<Spanned<String>>()? {
            line =
                line.or(match self.0.split_first().filter(|(first, _)| names::create_key_matcher(first)(&key.value)) {
                    Some((_, [])) => map.next_value().map(|IgnoredAny| Some(key.referenced.line() as usize))?,
                    Some((_, rest)) => map.next_value_seed(KeyFinder(rest))?,
                    None => map.next_value().map(|IgnoredAny| None)?,
                });
        }
        Ok(line)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<Self::Value, A::Error> {
        let mut line = None;
        while let Some(found) = sequence.next_element_seed(self)? {
            line = line.or(found);
        }
        Ok(line)
    }
}
