//! Imports go one way: down the layers of `docs/design.md`, and without cycles inside one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

const LAYERS: [&[&str]; 8] = [
    &["error", "limits"],
    &["types", "kernel", "lexer"],
    &["schema", "encoding", "compression", "selection"],
    &["metadata", "column"],
    &["statistics", "indexes", "bloom_filter", "page", "predicate", "projection"],
    &["read", "deserialize", "serialize", "prune"],
    &["scan", "write", "crew", "asynchronous"],
    &["merge", "inspect"],
];

fn source_of(path: &Path) -> String {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| source_of(&entry.unwrap().path())).collect(),
        Err(_) => std::fs::read_to_string(path)
            .unwrap()
            .lines()
            .filter(|line| !line.trim_start().starts_with("//"))
            .collect(),
    }
}

#[test]
fn imports_follow_the_layers() {
    let layer_of = |module: &str| LAYERS.iter().position(|layer| layer.contains(&module));
    let mut imports = BTreeMap::new();
    for entry in std::fs::read_dir("src")
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| !path.ends_with("lib.rs"))
    {
        let (module, source) =
            (entry.file_stem().unwrap().to_string_lossy().into_owned(), source_of(&entry));
        let layer = layer_of(&module).unwrap_or_else(|| panic!("{module} is in no layer"));
        let used = source
            .split("crate::")
            .skip(1)
            .filter_map(|rest| rest.split(|c: char| !c.is_alphanumeric() && c != '_').next());
        let used: BTreeSet<String> = used
            .filter(|name| *name != module && layer_of(name).is_some())
            .map(Into::into)
            .collect();
        for other in &used {
            assert!(
                layer_of(other) < Some(layer + usize::from(layer != 5)),
                "{module} imports {other}"
            );
        }
        assert!(layer == 6 || !source.contains("rayon::"), "{module} uses rayon");
        assert!(
            module == "kernel" || !source.contains("fearless_simd"),
            "{module} uses SIMD types"
        );
        imports.insert(module, used);
    }
    while let Some(leaf) = imports
        .iter()
        .find(|(_, used)| used.iter().all(|other| !imports.contains_key(other)))
        .map(|entry| entry.0.clone())
    {
        imports.remove(&leaf);
    }
    assert!(imports.is_empty(), "there is a cycle among {:?}", imports.keys());
}
