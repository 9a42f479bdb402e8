//! The partition columns of a table that is read, which stand in the names of its folders.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Schema, SchemaRef};
use datafusion::catalog::Session;
use datafusion::common::stats::Precision;
use datafusion::common::{Result, ScalarValue, plan_err};
use datafusion::datasource::listing::helpers::parse_partitions_for_path;
use datafusion::logical_expr::Expr;

use crate::casts::Coercion;
use crate::files::Footers;
use crate::listing::Listing;
use crate::statistics;

const NULL: &str = "__HIVE_DEFAULT_PARTITION__";

/// The files' own columns, and the keys with their types. A key that the files store is read from
/// them. But the engine finds keys only from the top folder down, so one that lies above a key that
/// they lack is read from its folder, which has to agree.
pub async fn split(
    session: &dyn Session,
    listing: &Listing,
    footers: &Footers,
    stored: SchemaRef,
    mut names: Vec<String>,
) -> Result<(SchemaRef, Vec<(String, DataType)>)> {
    while names.pop_if(|name| stored.index_of(name).is_ok()).is_some() {}
    let (in_folders, in_files): (Vec<_>, Vec<_>) =
        stored.fields().iter().cloned().partition(|field| names.contains(field.name()));
    if !in_folders.is_empty() {
        check_stored(session, listing, footers, &Schema::new(in_folders), &names).await?;
    }
    let typed = |name: String| {
        let data_type =
            stored.field_with_name(&name).map_or(DataType::Utf8, |field| field.data_type().clone());
        (name, data_type)
    };
    Ok((Arc::new(Schema::new(in_files)), names.into_iter().map(typed).collect()))
}

/// Fails if the statistics of a file show that its folder does not give the values of these `columns`.
async fn check_stored(
    session: &dyn Session,
    listing: &Listing,
    footers: &Footers,
    columns: &Schema,
    names: &[String],
) -> Result<()> {
    let store = session.runtime_env().object_store(&listing.url)?;
    for object in listing.visible_files(session).await? {
        let file = footers.open(&store, &object, None).await?;
        let values = parse_partitions_for_path(
            &listing.url,
            &object.location,
            names.iter().map(|name| &**name),
        );
        let known = statistics::of_file(&file, columns, &Coercion::default()).column_statistics;
        for (name, text) in names.iter().zip(values.unwrap_or_default()) {
            let Some((index, field)) = columns.fields().find(name) else { continue };
            let value = ScalarValue::try_from_string(text.to_string(), field.data_type())
                .ok()
                .filter(|_| text != NULL);
            let differs = |bound: &Precision<ScalarValue>| matches!(bound, Precision::Exact(bound) if Some(bound) != value.as_ref());
            let has_nulls = text != NULL && known[index].null_count.get_value() > Some(&0);
            let is_stored = !file.schema().fields().positions(name).is_empty();
            if is_stored
                && (has_nulls
                    || differs(&known[index].min_value)
                    || differs(&known[index].max_value))
            {
                return plan_err!(
                    "{}: column {name} has other values than its folder, which says {text:?}",
                    object.location
                );
            }
        }
    }
    Ok(())
}

/// Fails for a file that lies in no folder of one of the `keys`, which the engine would pass over.
pub async fn check_folders(
    session: &dyn Session,
    listing: &Listing,
    keys: &[String],
) -> Result<()> {
    if keys.is_empty() {
        return Ok(());
    }
    let names = Vec::from_iter(keys.iter().map(|name| &**name));
    for object in listing.visible_files(session).await? {
        let values =
            parse_partitions_for_path(&listing.url, &object.location, names.iter().copied());
        if object.size > 0 && values.is_none_or(|values| values.len() < keys.len()) {
            return plan_err!(
                "{} is not in folders for {names:?}, as the table's other files are",
                object.location
            );
        }
    }
    Ok(())
}

/// For `month = 1` the engine would look only in `month=1`, and miss `month=01`. It does not see through
/// `IS TRUE`, and then compares each folder's value.
pub fn by_value(filters: &[Expr], keys: &[String]) -> Vec<Expr> {
    let wrap = |filter: &Expr| {
        let is_on_keys = filter.column_refs().iter().all(|column| keys.contains(&column.name));
        if is_on_keys { filter.clone().is_true() } else { filter.clone() }
    };
    filters.iter().map(wrap).collect()
}
