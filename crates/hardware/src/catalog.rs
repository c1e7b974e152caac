//! Loads and searches the data files of `catalog/`.

use anyhow::{Result, anyhow};
use oldiron_util::{names, yaml};
use serde::de::DeserializeOwned;

pub(crate) fn load<T: DeserializeOwned>(text: &str) -> T {
    yaml::parse(text).expect("the tests parse every catalog file")
}

/// `get_names` returns an entry's name and aliases. `kind` names the entry type in the error.
pub(crate) fn find_by_name<T>(
    kind: &str,
    input: &str,
    items: &'static [T],
    get_names: fn(&T) -> (&String, &[String]),
) -> Result<&'static T> {
    let is_match = |item: &&T| {
        let (name, aliases) = get_names(item);
        aliases.iter().chain([name]).any(|name| names::are_equivalent(name, input))
    };
    items.iter().find(is_match).ok_or_else(|| {
        let choices: Vec<&str> = items.iter().map(|item| get_names(item).0.as_str()).collect();
        anyhow!(names::format_unknown(kind, input, &choices))
    })
}
