//! Replaces the module `keys` when the Cargo feature `encryption` is off. There is no key to load.

use std::sync::Arc;

use crate::base::error::Result;
use crate::drive::scan::ParquetFile;
use crate::drive::workers::Threads;
use crate::format::encryption::Keyring;

impl ParquetFile {
    pub(super) async fn load_keys_on(&self, _: &Threads, _: Vec<usize>) -> Result<()> {
        Ok(())
    }
}

pub(super) async fn load_footer_key(_: Option<Arc<Keyring>>) -> Result<bool> {
    Ok(false)
}
