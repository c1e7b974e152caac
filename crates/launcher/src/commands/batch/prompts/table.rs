//! Prompts as CSV or TSV. The separator is detected from the header row.

use anyhow::{Context, Result, bail, ensure};
use csv::{ReaderBuilder, StringRecord, Trim};

use super::fields::{self, Field};
use super::{MAX_PROMPTS, Prompt};

const SEPARATORS: [char; 3] = [',', ';', '\t'];
/// For a table of one column. A spreadsheet that separates with `;` leaves commas unquoted.
const NO_SEPARATOR: char = '\0';
/// The maximum number of title lines above the header.
const MAX_TITLE_LINES: usize = 20;

struct Header {
    /// The number of lines above the header.
    line_index: usize,
    separator: char,
    names: StringRecord,
}

fn read_rows(text: &str, separator: char) -> impl Iterator<Item = csv::Result<StringRecord>> {
    let mut reader = ReaderBuilder::new();
    reader.delimiter(separator as u8).has_headers(false).flexible(true).trim(Trim::All);
    reader.from_reader(text.as_bytes()).into_records()
}

fn find_header(text: &str) -> Option<Header> {
    let read_as = |line_index: usize, line: &str, separator: char| {
        let names = read_rows(&normalize_quotes(line, separator, 1).ok()?, separator).next()?.ok()?;
        let has_input = names.iter().any(|name| Field::from_name(name).is_some_and(Field::is_model_input));
        has_input.then_some(Header {
            line_index,
            separator: if names.len() == 1 { NO_SEPARATOR } else { separator },
            names,
        })
    };
    let mut lines = text.lines().enumerate().take(MAX_TITLE_LINES + 1);
    lines.find_map(|(line_index, line)| {
        SEPARATORS.into_iter().find_map(|separator| read_as(line_index, line, separator))
    })
}

/// Detects a table in a file with no known extension, such as a spreadsheet's "Unicode text".
pub fn matches_format(text: &str) -> bool {
    find_header(text).is_some_and(|Header { line_index, separator, names }| {
        let is_name = |cell: &str| Field::from_name(cell).is_some() || !cell.contains(' ');
        separator == '\t' || line_index == 0 && names.iter().all(is_name)
    })
}

/// Removes the spaces around a quoted cell, and rejects a stray quote. The csv crate would silently accept both, and
/// join rows or keep the quotes.
fn normalize_quotes(text: &str, separator: char, first_line: usize) -> Result<String> {
    let mut plain = String::with_capacity(text.len());
    let mut rest = text;
    while !rest.is_empty() {
        if let Some(inside) = rest.trim_start_matches(' ').strip_prefix('"') {
            let mut after = inside.split_once('"').map(|(_, after)| after);
            while let Some(more) = after.and_then(|after| after.strip_prefix('"')) {
                after = more.split_once('"').map(|(_, after)| after);
            }
            let ends_cell =
                |after: &&str| after.trim_start_matches(' ').chars().next().is_none_or(|c| c == separator || c == '\n');
            let Some(after) = after.filter(ends_cell) else {
                let line = first_line + plain.matches('\n').count();
                bail!(
                    "line {line}: a cell that begins with a quote must end with one, and double each quote inside it"
                );
            };
            plain.extend(["\"", &inside[..inside.len() - after.len()]]);
            rest = after.trim_start_matches(' ');
        }
        let (cell, next) = rest.split_at(rest.find([separator, '\n']).map_or(rest.len(), |end| end + 1));
        plain.push_str(cell);
        rest = next;
    }
    Ok(plain)
}

/// A single column needs no header if its first cell is plainly a sentence.
fn infer_header(text: &str) -> Result<Header> {
    let first = text.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
    let is_one_column = |separator| read_rows(text, separator).all(|row| row.is_ok_and(|cells| cells.len() == 1));
    let is_sentence = first.trim_end_matches([' ', '"']).ends_with(['.', '?', '!']);
    ensure!(
        is_sentence && SEPARATORS.into_iter().all(is_one_column),
        "no column is headed `prompt`: add or rename that heading, or pass `--format lines` if each line is a prompt\n  \
        The first row is: {first:.120}"
    );
    Ok(Header { line_index: 0, separator: NO_SEPARATOR, names: StringRecord::from(vec!["prompt"]) })
}

fn map_columns(names: &StringRecord) -> Result<Vec<Option<Field>>> {
    for name in names.iter().filter(|name| !name.is_empty() && Field::from_name(name).is_none()) {
        ensure!(!fields::is_near_known_name(name), fields::format_unknown("column", name));
        eprintln!("oldiron: the column `{name}` is not read");
    }
    Ok(names.iter().map(Field::from_name).collect())
}

pub fn read(text: &str) -> Result<Vec<Prompt>> {
    let (Header { line_index, separator, names }, skipped) = match find_header(text) {
        Some(found @ Header { line_index, .. }) => (found, line_index + 1),
        None => (infer_header(text)?, 0),
    };
    if line_index > 0 {
        eprintln!("oldiron: line {skipped} is the header, and the lines above it are ignored");
    }
    let columns = map_columns(&names)?;
    let body =
        normalize_quotes(text.splitn(skipped + 1, '\n').nth(skipped).unwrap_or_default(), separator, skipped + 1)?;
    let mut prompts = Vec::new();
    for row in read_rows(&body, separator) {
        let row = row?;
        let start = row.position().context("the row has no position")?;
        // The library counts the empty lines before a row as its own.
        let empty_lines = body.bytes().skip(start.byte() as usize).take_while(|byte| *byte == b'\n').count();
        let line = skipped + start.line() as usize + empty_lines;
        let nonempty_cells = || row.iter().enumerate().filter(|(_, cell)| !cell.is_empty());
        // pandas leaves the heading of its first column, the index, empty.
        let has_no_heading = |column: usize| column > 0 && names.get(column).is_none_or(str::is_empty);
        ensure!(
            !nonempty_cells().any(|(column, _)| has_no_heading(column)),
            "line {line} has more cells than there are headings: put text that holds {separator:?} in double quotes"
        );
        if nonempty_cells().next().is_some() {
            let cells = columns.iter().zip(&row).filter_map(|(field, cell)| Some(((*field)?, cell.into())));
            let request = fields::build_request(cells.collect()).with_context(|| format!("line {line}"))?;
            prompts.push(Prompt { line, request });
        }
        if prompts.len() > MAX_PROMPTS {
            break;
        }
    }
    Ok(prompts)
}
