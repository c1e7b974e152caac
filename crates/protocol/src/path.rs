//! A file system path in JSON, whose strings hold only Unicode.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Serialized as a string if it is UTF-8, and otherwise as an array of bytes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(from = "Encoding", into = "Encoding")]
pub struct Path(pub PathBuf);

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged)]
enum Encoding {
    Text(String),
    Bytes(Vec<u8>),
}

impl From<Path> for Encoding {
    fn from(path: Path) -> Self {
        path.0.into_os_string().into_string().map_or_else(|bytes| Self::Bytes(bytes.into_vec()), Self::Text)
    }
}

impl From<Encoding> for Path {
    fn from(encoding: Encoding) -> Self {
        Self(match encoding {
            Encoding::Text(text) => text.into(),
            Encoding::Bytes(bytes) => OsString::from_vec(bytes).into(),
        })
    }
}

#[test]
fn a_path_round_trips_in_either_encoding() {
    for (bytes, expected_json) in [(&b"/caf\xc3\xa9"[..], r#""/café""#), (b"/a\xff", "[47,97,255]")] {
        let path = Path(OsString::from_vec(bytes.into()).into());
        assert_eq!(serde_json::to_string(&path).unwrap(), expected_json);
        assert_eq!(serde_json::from_str::<Path>(expected_json).unwrap(), path);
    }
}
