//! The launcher's layers depend in one direction, and its modules have no import cycle.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

const LAYERS: [&str; 4] = ["state", "run", "verify", "commands"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Module {
    layer: usize,
    name: String,
}

fn read_sources(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(files) => files.map(|file| read_sources(&file.unwrap().path())).collect(),
        Err(_) => fs::read_to_string(path).unwrap(),
    }
}

fn parse_imports(source: &str) -> BTreeSet<Module> {
    let mut imports = BTreeSet::new();
    for path in source.split("crate::").skip(1) {
        let (directory, rest) = path.split_once("::").expect("an import names a layer, then a module");
        let layer = LAYERS.iter().position(|layer| *layer == directory).expect("an import starts with its layer");
        let names = rest.strip_prefix('{').map_or(rest.split([':', ';']).next(), |list| list.split('}').next());
        imports.extend(names.unwrap().split(',').map(|name| Module { layer, name: name.trim().into() }));
    }
    imports
}

#[test]
fn imports_follow_the_layers_and_have_no_cycle() {
    let mut remaining = BTreeMap::new();
    for (layer, directory) in LAYERS.into_iter().enumerate() {
        for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(directory)).unwrap() {
            let path = entry.unwrap().path();
            let imports = parse_imports(&read_sources(&path));
            assert!(
                imports.iter().all(|import| import.layer <= layer),
                "{path:?} imports from a higher layer: {imports:?}"
            );
            remaining.insert(Module { layer, name: path.file_stem().unwrap().display().to_string() }, imports);
        }
    }
    while let Some((leaf, _)) =
        remaining.iter().find(|(_, imports)| !imports.iter().any(|it| remaining.contains_key(it)))
    {
        remaining.remove(&leaf.clone());
    }
    assert!(remaining.is_empty(), "there is an import cycle among {:#?}", remaining.keys());
}
