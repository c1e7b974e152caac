//! Undoes what terminals, web pages and word processors do to a pasted log line.

use anstream::adapter::strip_str;
use memchr::memchr3;

const ESCAPE: u8 = 0x1b;
/// The first UTF-8 bytes of U+0080 to U+00BF and of U+2000 to U+2FFF, which hold every character that is replaced.
const LEAD_BYTES: [u8; 2] = [0xc2, 0xe2];

fn replace_typographic(character: char) -> Option<char> {
    match character {
        '\u{a0}' | '\u{2000}'..='\u{200a}' | '\u{202f}' => Some(' '),
        '\u{2018}' | '\u{2019}' => Some('\''),
        '\u{201c}' | '\u{201d}' => Some('"'),
        '\u{2010}' | '\u{2011}' => Some('-'),
        '\u{ad}' | '\u{200b}' | '\u{2060}' => None,
        _ => Some(character),
    }
}

/// `line` without escape sequences, and with ASCII for typographic characters. `buffer` holds a changed line.
pub fn normalize_line<'a>(line: &'a [u8], buffer: &'a mut String) -> &'a [u8] {
    if memchr3(ESCAPE, LEAD_BYTES[0], LEAD_BYTES[1], line).is_none() {
        return line;
    }
    buffer.clear();
    buffer.extend(strip_str(&String::from_utf8_lossy(line)).flat_map(str::chars).filter_map(replace_typographic));
    buffer.as_bytes()
}
