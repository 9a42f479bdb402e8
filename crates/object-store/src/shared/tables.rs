//! Finding the log of a table format above a folder.

use super::object_store::ObjectStore;
use super::object_store::path::Path;
use crate::folders::is_iceberg_metadata;

/// The format of the table whose `key=value` partition, or whose `data`, `folder` is. Any other folder
/// costs no request. A place that may not be listed counts as having no log.
pub async fn table_above(store: &dyn ObjectStore, folder: &Path) -> Option<&'static str> {
    let names = Vec::from_iter(folder.parts());
    let objects_in = async |depth: usize, name: &str| {
        let place = Path::from_iter(names[..depth].iter().cloned().chain([name.into()]));
        store.list_with_delimiter(Some(&place)).await.map(|found| found.objects).unwrap_or_default()
    };
    let above_keys =
        names.iter().rposition(|name| !name.as_ref().contains('=')).map_or(0, |last| last + 1);
    if above_keys < names.len() && !objects_in(above_keys, "_delta_log").await.is_empty() {
        return Some("Delta");
    }
    let above_data = names.iter().rposition(|name| name.as_ref() == "data")?;
    let objects = objects_in(above_data, "metadata").await;
    objects.iter().any(|object| is_iceberg_metadata(object.location.as_ref())).then_some("Iceberg")
}
