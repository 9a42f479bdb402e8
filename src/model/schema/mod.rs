//! A file's schema.
//!
//! A [`Schema`] offers three views of the same columns:
//!
//! - [`Schema::root`] is the tree of [`Node`]s exactly as the footer stores it, with repeated
//!   groups and physical types.
//! - [`Schema::fields`] are the [`Field`]s that result from applying the format's rules for
//!   annotations, lists and maps, including the legacy forms. Each has a [`DataType`].
//! - [`Schema::columns`] are the leaves, one for each chunk of a row group. Each
//!   [`ColumnDescriptor`] has the path and the maximum repetition and definition levels.

// Every schema is built from a tree of nodes, so the fields and leaves are derived in one way only:
//
// footer -- node.rs -------+
// text ---- text.rs -------+--> Node tree -- interpret.rs --> Fields, ColumnDescriptors
// Fields -- standard.rs ---+
//
// `path.rs` finds fields by name. `promotion.rs` and `union.rs` handle schema evolution.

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

/// A file's schema. Cheap to clone. `Display` and `FromStr` use the `message { … }` text form.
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
    /// Creates a schema from `fields`. Lists and maps get the standard three-level form.
    ///
    /// # Errors
    ///
    /// `Misuse` if a field cannot be stored in Parquet, such as an empty struct. `Limit` if fields
    /// nest more deeply than the default [`Limits`] allow.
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
            root.strip_string_annotations();
        }
        Ok(Self::from_root(root))
    }

    fn from_root(root: Node) -> Self {
        let (fields, columns) = interpret::interpret(&root);
        Self(Arc::new(Parts { root, fields, columns, by_id: OnceLock::new() }))
    }

    /// Returns the root of the schema tree, as stored in the footer.
    pub fn root(&self) -> &Node {
        &self.0.root
    }

    /// Returns the top-level fields. Groups that contain no leaf are omitted.
    pub fn fields(&self) -> &Fields {
        &self.0.fields
    }

    /// Returns the leaves, in the order of a row group's chunks.
    pub fn columns(&self) -> &[ColumnDescriptor] {
        &self.0.columns
    }

    /// Returns the field at `path`.
    ///
    /// # Errors
    ///
    /// `Misuse` if several fields match, or if none does. In the latter case, the message suggests
    /// the nearest name.
    pub fn field(&self, path: impl Into<ColumnPath>) -> Result<&Field> {
        let path = path.into();
        match self.fields().find(&path)?[..] {
            [field] => Ok(field),
            _ => bail!(Misuse, "more than one column is called {path}"),
        }
    }

    /// Returns the leaf at `path`. If `path` names a nested field with only one leaf, returns that
    /// leaf.
    ///
    /// # Errors
    ///
    /// The errors of [`Self::field`], and `Misuse` if the field has several leaves.
    pub fn column(&self, path: impl Into<ColumnPath>) -> Result<&ColumnDescriptor> {
        let path = path.into();
        match &self.columns()[self.field(path.clone())?.leaves()] {
            [column] => Ok(column),
            several => {
                bail!(Misuse, "{path} is not a leaf: name one, such as {}", several[0].path())
            }
        }
    }

    /// Returns the indexes of the leaves at or beneath `path`. A leaf's stored path is accepted
    /// too, since other writers name leaves that way.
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

    /// Returns the chain of fields from the top level down to and including `field`, which must
    /// belong to this schema.
    pub(crate) fn fields_down_to(&self, field: &Field) -> Vec<&Field> {
        self.fields().down_to(field)
    }

    /// Returns the first field, at any depth, that has this field id.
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

/// Compares the stored trees, ignoring the root's name.
impl PartialEq for Schema {
    fn eq(&self, other: &Self) -> bool {
        self.root().children() == other.root().children()
    }
}
