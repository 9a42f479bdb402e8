//! Column paths, and the lookup of a field by its path.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::{DataType, Field, Fields};
use crate::base::error::Result;
use crate::base::lexer::{Lexer, Name};

/// The names that lead to a field, from the top level down.
///
/// A list's inner levels add no names: `items.price` is the price of each item in the list `items`.
/// In text, dots separate names and double quotes escape dots: `s.v` is the field `v` of the struct
/// `s`, and `"a.b"` is a single name.
///
/// ```
/// use marquetry::schema::ColumnPath;
///
/// assert_eq!(ColumnPath::from(r#"s."a.b""#), ColumnPath::new(["s", "a.b"]));
/// ```
#[derive(Debug, Clone, Default)]
pub struct ColumnPath {
    names: Arc<[Arc<str>]>,
    ignores_case: bool,
}

/// Compares only the names, ignoring the setting of [`ColumnPath::ignoring_case`].
impl PartialEq for ColumnPath {
    fn eq(&self, other: &Self) -> bool {
        self.names == other.names
    }
}

impl Eq for ColumnPath {}

impl Hash for ColumnPath {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.names.hash(state);
    }
}

impl ColumnPath {
    /// Creates a path of exactly these names, without parsing dots or quotes.
    pub fn new(names: impl IntoIterator<Item: Into<Arc<str>>>) -> Self {
        Self { names: names.into_iter().map(Into::into).collect(), ignores_case: false }
    }

    /// Makes lookups fall back to ignoring letter case, which suits a path that a person typed. If
    /// no field matches a name exactly, and just one field differs only in case, that field is
    /// used.
    #[must_use]
    pub fn ignoring_case(self) -> Self {
        Self { ignores_case: true, ..self }
    }

    /// Iterates over the names, from the top level down.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.names.iter().map(|name| &**name)
    }
}

impl From<&str> for ColumnPath {
    fn from(mut text: &str) -> Self {
        let mut names: Vec<Arc<str>> = Vec::new();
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
                None => return Self::new(names),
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

/// Returns the fields that the next name of a path can refer to, looking through lists and maps.
fn named_children(field: &Field) -> Option<&Fields> {
    match field.data_type() {
        DataType::Struct(fields) => Some(fields),
        DataType::List(item) | DataType::Map(item) => named_children(item),
        _ => None,
    }
}

impl Fields {
    /// Returns every field at `path`. If there is none, the error suggests the nearest name.
    pub(crate) fn find(&self, path: &ColumnPath) -> Result<Vec<&Field>> {
        let mut scopes = vec![self];
        let mut found = Vec::new();
        for (depth, name) in path.names().enumerate() {
            found = scopes.iter().flat_map(|scope| scope.named(name, path.ignores_case)).collect();
            if found.is_empty() {
                // Try the whole path as one top-level name, so that a name with a dot needs quotes
                // only if it is ambiguous.
                found = self.named(&path.names.join("."), path.ignores_case).collect();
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

    /// Returns the chain of fields from one of these down to and including `field`.
    pub(crate) fn down_to(&self, field: &Field) -> Vec<&Field> {
        let first_leaf = field.leaves().start;
        let mut fields = Vec::new();
        let mut members = &self[..];
        while let Some(next) =
            members.get(members.partition_point(|one| one.leaves().end <= first_leaf))
        {
            fields.push(next);
            if next.leaves() == field.leaves() && next.height() == field.height() {
                break;
            }
            members = next.data_type().children();
        }
        fields
    }

    fn named(&self, name: &str, ignores_case: bool) -> impl Iterator<Item = &Field> + use<'_> {
        let exact = self.positions(name);
        let in_other_case =
            (ignores_case && exact.is_empty()).then(|| self.position_in_any_case(name));
        exact.iter().copied().chain(in_other_case.flatten()).map(|position| &self[position])
    }
}

/// Returns the end of an error message that suggests the field in `scopes` nearest to the name at
/// `depth` in `path`.
fn suggestion(scopes: &[&Fields], path: &ColumnPath, depth: usize) -> String {
    let wanted: String = path.names[depth].to_lowercase().chars().take(200).collect();
    let distance = |field: &&Field| strsim::osa_distance(&wanted, &field.name().to_lowercase());
    let nearest = scopes.iter().flat_map(|scope| scope.iter()).min_by_key(distance);
    let Some(nearest) = nearest else { return String::new() };
    let names = path.names[..depth].iter().chain([&nearest.name]);
    let suggested = ColumnPath::new(names.cloned());
    let typed = &path.names[depth];
    if typed.is_ascii() && nearest.name.is_ascii() {
        return format!("; the nearest is {suggested}");
    }
    // A combining accent or an invisible character can make different names look the same, so show
    // both names escaped.
    format!(
        "; the nearest is {suggested} ({}, and not {})",
        nearest.name.escape_default(),
        typed.escape_default()
    )
}
