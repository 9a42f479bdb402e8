//! Imports go one way: down the layers of `docs/design.md`, and never both ways between two files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use syn::visit::{self, Visit};

/// From the bottom up. Those in one row never import one another.
const LAYERS: [&[&str]; 5] =
    [&["base"], &["model"], &["format"], &["io", "cpu", "skip"], &["drive"]];

/// The names that lead to a module or an item, from its crate's root.
type Names = Vec<String>;

/// One file.
#[derive(Default)]
struct Module {
    /// Every path that it writes out or imports, as written.
    paths: Vec<Names>,
    /// What each name that it imports stands for, as written.
    aliases: BTreeMap<String, Names>,
    /// The methods that it defines, each with whether it is `pub(crate)` or `pub(super)`.
    methods: BTreeMap<String, bool>,
    /// The names of the methods that it calls.
    calls: BTreeSet<String>,
}

impl Module {
    fn add_use(&mut self, tree: &syn::UseTree, mut path: Names, visibility: &syn::Visibility) {
        let (item, alias) = match tree {
            syn::UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.add_use(&step.tree, path, visibility);
            }
            syn::UseTree::Group(group) => {
                return group
                    .items
                    .iter()
                    .for_each(|tree| self.add_use(tree, path.clone(), visibility));
            }
            syn::UseTree::Glob(_) => return self.paths.push(path),
            syn::UseTree::Name(name) => (&name.ident, None),
            syn::UseTree::Rename(rename) => (&rename.ident, Some(rename.rename.to_string())),
        };
        if item != "self" {
            path.push(item.to_string());
        }
        let alias = alias.unwrap_or_else(|| path[path.len() - 1].clone());
        if matches!(visibility, syn::Visibility::Inherited) {
            self.paths.push(path.clone());
        }
        self.aliases.insert(alias, path);
    }
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_use(&item.tree, Vec::new(), &item.vis);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let names = Vec::from_iter(path.segments.iter().map(|step| step.ident.to_string()));
        if names.len() > 1 {
            self.paths.push(names);
        }
        visit::visit_path(self, path);
    }

    fn visit_impl_item_fn(&mut self, item: &syn::ImplItemFn) {
        // A method that is `pub` may share its name with one of another crate, such as `len`.
        let is_ours_alone = matches!(item.vis, syn::Visibility::Restricted(_));
        self.methods.insert(item.sig.ident.to_string(), is_ours_alone);
        visit::visit_impl_item_fn(self, item);
    }

    fn visit_expr_method_call(&mut self, call: &syn::ExprMethodCall) {
        self.calls.insert(call.method.to_string());
        visit::visit_expr_method_call(self, call);
    }

    /// Only tests have modules inside a file.
    fn visit_item_mod(&mut self, _: &syn::ItemMod) {}
}

struct Crate(BTreeMap<Names, Module>);

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

impl Crate {
    fn read(root: &str) -> Self {
        let read = |path: PathBuf| {
            let relative = path.strip_prefix(root).unwrap().with_extension("");
            let mut names = Vec::from_iter(relative.iter().map(|name| name.display().to_string()));
            names.pop_if(|last| ["mod", "lib", "main"].contains(&&**last));
            let mut module = Module::default();
            module.visit_file(&syn::parse_file(&std::fs::read_to_string(&path).unwrap()).unwrap());
            (names, module)
        };
        Self(files_in(Path::new(root)).into_iter().map(read).collect())
    }

    /// The file that declares what `path` names, through any re-exports. `None` for another crate's.
    fn resolve(&self, from: &Names, path: &[String]) -> Option<Names> {
        let mut at = from.clone();
        for (index, name) in path.iter().enumerate() {
            let child = [&at[..], std::slice::from_ref(name)].concat();
            match (&**name, self.0[&at].aliases.get(name)) {
                ("crate", _) => at.clear(),
                ("super", _) => _ = at.pop(),
                ("self", _) => {}
                _ if self.0.contains_key(&child) => at = child,
                (_, Some(alias)) if alias[0] != *name => {
                    return self.resolve(&at, &[alias, &path[index + 1..]].concat());
                }
                _ => return (index > 0).then_some(at),
            }
        }
        Some(at)
    }

    /// Each file with each other file that it imports.
    fn imports(&self) -> BTreeSet<(Names, Names)> {
        let paths = self
            .0
            .iter()
            .flat_map(|(file, module)| module.paths.iter().map(move |path| (file, path)));
        let imports =
            paths.filter_map(|(file, path)| Some((file.clone(), self.resolve(file, path)?)));
        imports.chain(self.calls()).filter(|(file, imported)| file != imported).collect()
    }

    /// Each file with each file whose method it calls. There are no types to go by, so this counts only
    /// the internal methods whose name has one definition, and is unlikely to be that of a method in `std` too.
    fn calls(&self) -> impl Iterator<Item = (Names, Names)> {
        let mut homes = BTreeMap::<_, Option<_>>::new();
        for (file, module) in &self.0 {
            for (name, &is_internal) in &module.methods {
                let home =
                    (is_internal && name.contains('_') && name != "split_off").then_some(file);
                homes.entry(name).and_modify(|first| *first = None).or_insert(home);
            }
        }
        let calls = self
            .0
            .iter()
            .flat_map(|(file, module)| module.calls.iter().map(move |name| (file, name)));
        calls.filter_map(move |(file, name)| Some((file.clone(), (*homes.get(name)?)?.clone())))
    }
}

fn assert_none(faults: impl Iterator<Item = (Names, Names)>) {
    let faults = faults.map(|(file, other)| format!("{} -> {}", file.join("::"), other.join("::")));
    let faults = Vec::from_iter(faults);
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn imports_follow_the_layers() {
    let row_of =
        |file: &Names| LAYERS.iter().position(|row| row.contains(&&*file[0])).expect("a layer");
    let library = Crate::read("src");
    let re_exports = library.0.iter().flat_map(|(file, module)| {
        module
            .aliases
            .values()
            .filter_map(|path| Some((file.clone(), library.resolve(file, path)?)))
    });
    let imports = Vec::from_iter(library.imports().into_iter().chain(re_exports));
    assert!(imports.len() > 500, "only {} imports were found", imports.len());
    let crossing = imports
        .into_iter()
        .filter(|(file, other)| !file.is_empty() && file.first() != other.first());
    assert_none(crossing.filter(|(file, other)| row_of(other) >= row_of(file)));
}

#[test]
fn no_two_files_import_each_other() {
    let crates = ["arrow", "datafusion", "footer", "jobs", "kms", "object-store", "tools"]
        .map(|name| format!("crates/{name}/src"));
    let mut faults = Vec::new();
    for root in crates.iter().map(|root| &**root).chain(["src", "parquet-format/src"]) {
        let imports = Crate::read(root).imports();
        let is_mutual = |(file, other): &&(Names, Names)| {
            file < other && imports.contains(&(other.clone(), file.clone()))
        };
        let named = |(file, other): &(Names, Names)| {
            ([&[root.to_owned()], &file[..]].concat(), other.clone())
        };
        faults.extend(imports.iter().filter(is_mutual).map(named));
    }
    assert_none(faults.into_iter());
}

#[test]
fn threads_and_simd_each_have_one_home() {
    let library = Crate::read("src");
    let uses = library.0.iter().flat_map(|(file, module)| {
        module.paths.iter().map(move |path| (file.clone(), path.clone()))
    });
    assert_none(uses.filter(|(file, path)| match &*path[0] {
        "rayon" => !file.starts_with(&["drive".into()]),
        "fearless_simd" => !file.starts_with(&["base".into(), "kernel".into()]),
        _ => {
            path.starts_with(&["std".into(), "thread".into()])
                && !file.starts_with(&["drive".into()])
        }
    }));
}
