//! Naming a field inside others.

use std::fmt;
use std::sync::Arc;

use super::{DataType, Field, Fields};
use crate::base::error::Result;
use crate::base::lexer::{Lexer, Name};

/// The names that lead to a field. Lists add no name of their own: `items.price` is the price of
/// each item. In text, `s.v` is a struct's field and `"a.b"` is one name.
///
/// ```
/// use marquetry::schema::ColumnPath;
///
/// assert_eq!(ColumnPath::from(r#"s."a.b""#), ColumnPath::new(["s", "a.b"]));
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct ColumnPath(pub(super) Arc<[Arc<str>]>);

impl ColumnPath {
    /// The path of exactly these names.
    pub fn new(names: impl IntoIterator<Item: Into<Arc<str>>>) -> Self {
        Self(names.into_iter().map(Into::into).collect())
    }

    /// The names, from the top down.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.iter().map(|name| &**name)
    }
}

impl From<&str> for ColumnPath {
    fn from(mut text: &str) -> Self {
        let mut names = Vec::new();
        loop {
            let mut lexer = Lexer::new(text);
            let (name, rest) = match lexer.quoted('"') {
                Ok(Some(name)) if lexer.rest().is_empty() || lexer.rest().starts_with('.') => {
                    (name.into(), lexer.rest().strip_prefix('.'))
                }
                _ => text
                    .split_once('.')
                    .map_or((text.into(), None), |(name, rest)| (name.into(), Some(rest))),
            };
            names.push(name);
            match rest {
                Some(rest) => text = rest,
                None => return Self(names.into()),
            }
        }
    }
}

impl From<&String> for ColumnPath {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl From<String> for ColumnPath {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<&ColumnPath> for ColumnPath {
    fn from(path: &Self) -> Self {
        path.clone()
    }
}

impl fmt::Display for ColumnPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, name) in self.names().enumerate() {
            write!(f, "{}{}", if index == 0 { "" } else { "." }, Name(name))?;
        }
        Ok(())
    }
}

/// The fields that a path can name next, looking through lists and maps.
fn named_children(field: &Field) -> Option<&Fields> {
    match field.data_type() {
        DataType::Struct(fields) => Some(fields),
        DataType::List(item) | DataType::Map(item) => named_children(item),
        _ => None,
    }
}

impl Fields {
    /// Every field at `path`, or an error that suggests the nearest name.
    pub(crate) fn find(&self, path: &ColumnPath) -> Result<Vec<&Field>> {
        let mut scopes = vec![self];
        let mut found = Vec::new();
        for (depth, name) in path.names().enumerate() {
            found = scopes.iter().flat_map(|scope| scope.named(name)).collect();
            if found.is_empty() {
                // Nobody has to quote a top-level name with a dot unless it is ambiguous.
                found = self.named(&path.0.join(".")).collect();
                if found.is_empty() {
                    bail!(Misuse, "there is no column {path}{}", suggestion(&scopes, path, depth));
                }
                break;
            }
            scopes = found.iter().copied().filter_map(named_children).collect();
        }
        ensure!(!found.is_empty(), Misuse, "a column's path cannot be empty");
        Ok(found)
    }

    fn named(&self, name: &str) -> impl Iterator<Item = &Field> + use<'_> {
        self.positions(name).iter().map(|&position| &self[position])
    }
}

fn suggestion(scopes: &[&Fields], path: &ColumnPath, depth: usize) -> String {
    let wanted: String = path.0[depth].to_lowercase().chars().take(200).collect();
    let distance = |field: &&Field| strsim::osa_distance(&wanted, &field.name().to_lowercase());
    let nearest = scopes.iter().flat_map(|scope| scope.iter()).min_by_key(distance);
    let names = path.0[..depth].iter().chain(nearest.map(|field| &field.name));
    match ColumnPath::new(names.cloned()) {
        nearest if nearest.0.is_empty() => String::new(),
        nearest => format!("; the nearest is {nearest}"),
    }
}
