//! The Arrow types that are stored as bare integers, and whose unit only `ARROW:schema` tells.

use std::collections::BTreeMap;

use marquetry::schema::{DataType as Stored, Schema};

use super::arrow_schema::{DataType, Fields};
use super::to_types::item_of;

/// Such types, by the index of their leaf.
pub type Units = BTreeMap<usize, DataType>;

/// The type of each leaf's values, in the order of the leaves.
pub fn leaf_types(fields: &Fields) -> Vec<&DataType> {
    fn add<'a>(data_type: &'a DataType, leaves: &mut Vec<&'a DataType>) {
        match (data_type, item_of(data_type)) {
            (DataType::Struct(members), _) => {
                members.iter().for_each(|member| add(member.data_type(), leaves))
            }
            (DataType::Dictionary(_, values), _) => add(values, leaves),
            (DataType::RunEndEncoded(_, inner), _) | (_, Some(inner)) => {
                add(inner.data_type(), leaves)
            }
            _ => leaves.push(data_type),
        }
    }
    let mut leaves = Vec::new();
    fields.iter().for_each(|field| add(field.data_type(), &mut leaves));
    leaves
}

/// Those of the leaves of `schema`, whose Arrow fields are `fields`.
pub fn units_of(schema: &Schema, fields: &Fields) -> Units {
    let leaves = schema.columns().iter().zip(leaf_types(fields));
    let has_unit = |stored: &Stored, arrow: &DataType| {
        matches!(stored, Stored::Int32 | Stored::Int64) && arrow.is_temporal()
    };
    leaves
        .filter(|(leaf, arrow)| has_unit(leaf.data_type(), arrow))
        .map(|(leaf, arrow)| (leaf.index(), arrow.clone()))
        .collect()
}
