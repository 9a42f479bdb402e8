//! A file's schema, in two forms: the tree of [`Node`]s that is stored, and the [`Field`]s that it
//! means once the rules for lists and maps are applied.

mod descriptor;
mod field;
mod interpret;
mod logical;
mod node;
mod path;
mod promotion;
mod standard;
mod text;
mod union;

pub use descriptor::ColumnDescriptor;
pub use field::{DataType, Field, Fields};
pub use logical::{EdgeAlgorithm, LogicalType, TimeUnit};
pub use node::{Node, Repetition};
pub use path::ColumnPath;
pub(crate) use promotion::Promotion;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use crate::base::error::Result;
use crate::base::limits::Limits;

/// A file's schema. Cheap to clone. It prints as, and parses from, the `message { … }` form.
///
/// ```
/// use marquetry::schema::{DataType, Schema};
///
/// let schema: Schema = "message trip { required double fare; repeated binary stops (STRING); }".parse()?;
/// assert!(matches!(schema.fields()[1].data_type(), DataType::List(_)));
/// assert_eq!(schema.column("stops")?.max_repetition_level(), 1);
/// # Ok::<(), marquetry::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Schema(Arc<Parts>);

#[derive(Debug)]
struct Parts {
    root: Node,
    fields: Fields,
    columns: Vec<ColumnDescriptor>,
    by_id: OnceLock<HashMap<i32, Field>>,
}

impl Schema {
    /// A schema that stores `fields`, with lists and maps in their standard form.
    ///
    /// # Errors
    ///
    /// `Misuse` if a field cannot be stored, as an empty struct cannot, and `Limit` if fields nest
    /// more deeply than the default [`Limits`] allow.
    pub fn new(fields: impl IntoIterator<Item = Field>) -> Result<Self> {
        let nodes = fields.into_iter().map(|field| standard::node_of(&field, 0));
        Ok(Self::from_root(Node::group(
            "schema",
            Repetition::Required,
            nodes.collect::<Result<_>>()?,
        )))
    }

    pub(crate) fn from_thrift(
        elements: Vec<marquetry_format::SchemaElement>,
        limits: &Limits,
        string_as_binary: bool,
    ) -> Result<Self> {
        let mut root = Node::from_thrift(elements, limits)?;
        if string_as_binary {
            root.unmark_text();
        }
        Ok(Self::from_root(root))
    }

    fn from_root(root: Node) -> Self {
        let (fields, columns) = interpret::interpret(&root);
        Self(Arc::new(Parts { root, fields, columns, by_id: OnceLock::new() }))
    }

    /// The tree as it is stored.
    pub fn root(&self) -> &Node {
        &self.0.root
    }

    /// The top-level fields. Groups with no leaf beneath them are left out.
    pub fn fields(&self) -> &Fields {
        &self.0.fields
    }

    /// The leaves, in the order of a row group's chunks.
    pub fn columns(&self) -> &[ColumnDescriptor] {
        &self.0.columns
    }

    /// The field at `path`.
    ///
    /// # Errors
    ///
    /// `Misuse` if there is none, with the nearest name, or if there is more than one.
    pub fn field(&self, path: impl Into<ColumnPath>) -> Result<&Field> {
        let path = path.into();
        match self.fields().find(&path)?[..] {
            [field] => Ok(field),
            _ => bail!(Misuse, "more than one column is called {path}"),
        }
    }

    /// The leaf at `path`, or the only leaf beneath it.
    ///
    /// # Errors
    ///
    /// As [`Self::field`], and `Misuse` if there are several leaves beneath it.
    pub fn column(&self, path: impl Into<ColumnPath>) -> Result<&ColumnDescriptor> {
        let path = path.into();
        match &self.columns()[self.field(path.clone())?.leaves()] {
            [column] => Ok(column),
            several => {
                bail!(Misuse, "{path} is not a leaf: name one, such as {}", several[0].path())
            }
        }
    }

    /// The leaves at or beneath `path`. Other writers name a leaf by its stored path, so that serves
    /// too.
    #[cfg(feature = "encryption")]
    pub(crate) fn leaves_at(&self, path: &ColumnPath) -> Result<Vec<usize>> {
        match self.fields().find(path) {
            Ok(fields) => Ok(fields.into_iter().flat_map(Field::leaves).collect()),
            Err(error) => {
                let stored = self.columns().iter().find(|leaf| leaf.stored_path() == path);
                Ok(vec![stored.ok_or(error)?.index()])
            }
        }
    }

    /// The fields that lead from the top to `field`, which is one of its own, and that field.
    pub(crate) fn fields_down_to(&self, field: &Field) -> Vec<&Field> {
        // A field and its only child have the same leaves, but not the same depth beneath them.
        let depth = |field: &Field| {
            std::iter::successors(Some(field), |above| above.data_type().children().first()).count()
        };
        let first_leaf = field.leaves().start;
        let mut fields = Vec::new();
        let mut members = &self.fields()[..];
        while let Some(next) =
            members.get(members.partition_point(|one| one.leaves().end <= first_leaf))
        {
            fields.push(next);
            if next.leaves() == field.leaves() && depth(next) == depth(field) {
                break;
            }
            members = next.data_type().children();
        }
        fields
    }

    /// The first field, at any depth, that has this id.
    pub fn field_by_id(&self, id: i32) -> Option<&Field> {
        fn index(fields: &[Field], by_id: &mut HashMap<i32, Field>) {
            for field in fields {
                if let Some(id) = field.id() {
                    by_id.entry(id).or_insert_with(|| field.clone());
                }
                index(field.data_type().children(), by_id);
            }
        }
        let by_id = self.0.by_id.get_or_init(|| {
            let mut by_id = HashMap::new();
            index(self.fields(), &mut by_id);
            by_id
        });
        by_id.get(&id)
    }
}

/// Compares the stored trees, apart from the root's name.
impl PartialEq for Schema {
    fn eq(&self, other: &Self) -> bool {
        self.root().children() == other.root().children()
    }
}
