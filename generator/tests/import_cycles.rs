//! No source files of the generator or of its libraries import each other in a cycle.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use walkdir::WalkDir;

/// Keyed by module path, such as `crate::host::source`.
type Sources = BTreeMap<String, String>;

fn read_sources(source_directory: &Path) -> Sources {
    let mut sources = Sources::new();
    for entry in WalkDir::new(source_directory) {
        let path = entry.unwrap().into_path();
        if let Some(stem) = path.strip_prefix(source_directory).unwrap().to_str().unwrap().strip_suffix(".rs") {
            let module = format!("crate::{}", stem.trim_end_matches("/mod").replace('/', "::"));
            sources.insert(module, fs::read_to_string(&path).unwrap());
        }
    }
    sources
}

/// Every path that starts with `crate`, `self` or `super`, made absolute and with `{a, b}` expanded.
fn list_referenced_paths(module: &str, source: &str) -> Vec<String> {
    let source = source.split("#[cfg(test)]").next().unwrap();
    let parent = module.rsplit_once("::").unwrap().0;
    let mut paths = Vec::new();
    for (keyword, base) in [("crate::", "crate"), ("self::", module), ("super::", parent)] {
        for text in source.split(keyword).skip(1) {
            let (prefix, rest) = text.split_at(text.find(|c: char| !c.is_alphanumeric() && !"_:".contains(c)).unwrap());
            let list = rest.strip_prefix('{').map_or("", |list| list.split('}').next().unwrap());
            paths.extend(list.split(',').map(|item| format!("{base}::{prefix}{}", item.trim())));
        }
    }
    paths
}

/// The modules that are in a cycle or import one.
fn find_cyclic_modules(sources: &Sources) -> Vec<&str> {
    let find_module =
        |path: &String| sources.keys().rfind(|module| format!("{path}::").starts_with(&format!("{module}::")));
    let mut imports = BTreeMap::new();
    for (module, source) in sources {
        let mut imported = BTreeSet::from_iter(list_referenced_paths(module, source).iter().filter_map(find_module));
        imported.remove(module);
        imports.insert(module, imported);
    }
    while let Some((&leaf, _)) =
        imports.iter().find(|(_, imported)| imported.iter().all(|it| !imports.contains_key(it)))
    {
        imports.remove(leaf);
    }
    imports.into_keys().map(String::as_str).collect()
}

#[test]
fn modules_have_no_import_cycle() {
    for directory in ["src", "../crates/hardware/src", "../crates/fit/src", "../crates/util/src"] {
        let sources = read_sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join(directory));
        assert!(sources.len() > 1, "{directory}");
        assert_eq!(find_cyclic_modules(&sources), [""; 0], "{directory}");
    }
}

#[test]
fn an_import_cycle_is_detected() {
    let modules = [
        ("crate::files", ""),
        ("crate::patches", "use crate::project::list_directory;"),
        ("crate::planner", "use crate::{files, patches};"),
        ("crate::project", "use super::planner::{Plan, create_plan};"),
    ];
    let sources = Sources::from(modules.map(|(module, source)| (module.into(), source.into())));
    assert_eq!(find_cyclic_modules(&sources), ["crate::patches", "crate::planner", "crate::project"]);
}
