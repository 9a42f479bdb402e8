//! Resolves a scan's projections, filters and layouts against the file's schema, or against the
//! target's schema if the scan has a target.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::sync::Arc;

use crate::base::error::Result;
use crate::drive::scan::builder::Scan;
use crate::model::column::Layout;
use crate::model::schema::{ColumnDescriptor, ColumnPath, Field};
use crate::skip::evolution::{Conversion, Mapping};
use crate::skip::predicate::{Binder, Filter, Predicate};
use crate::skip::projection::{Projected, Projection};

pub(crate) struct SchemaView {
    /// `None` unless the scan has a target.
    evolved: Option<Evolved>,
}

struct Evolved {
    mapping: Arc<Mapping>,
    /// The layout of each leaf of the target.
    layouts: Arc<[Layout]>,
    /// The layout of each of the file's leaves that needs no type conversion, by the leaf's index.
    stored_layouts: HashMap<usize, Layout>,
}

/// The leaves to read for a projection, and the conversion that turns them into the target's
/// columns.
pub(crate) struct Selected {
    pub(crate) stored: Projected,
    pub(crate) conversion: Option<Conversion>,
}

impl SchemaView {
    pub(crate) fn new(scan: &Scan) -> Result<Self> {
        let Some(target) = &scan.target else { return Ok(Self { evolved: None }) };
        let mapping = Mapping::new(target, scan.file.schema())?;
        let leaves = target.schema().columns();
        let layouts: Arc<[Layout]> = leaves.iter().map(|leaf| (scan.layout)(leaf)).collect();
        let mut stored_layouts = HashMap::new();
        for leaf in leaves {
            if let Some(source) = mapping.source(leaf.index())
                && scan.file.schema().columns()[source].data_type() == leaf.data_type()
            {
                stored_layouts.insert(source, layouts[leaf.index()]);
            }
        }
        Ok(Self { evolved: Some(Evolved { mapping: Arc::new(mapping), layouts, stored_layouts }) })
    }

    /// Resolves `projection`. `None` selects every field.
    pub(crate) fn select(&self, scan: &Scan, projection: Option<&Projection>) -> Result<Selected> {
        let metadata = scan.file.metadata();
        let Some(Evolved { mapping, layouts, .. }) = &self.evolved else {
            let stored = match projection {
                Some(projection) => projection.resolve(metadata)?,
                None => Projected::all(metadata.schema()),
            };
            return Ok(Selected { stored, conversion: None });
        };
        let conversion = Conversion::new(mapping, projection, metadata, layouts.clone())?;
        Ok(Selected { stored: conversion.stored().clone(), conversion: Some(conversion) })
    }

    /// Binds `predicate` to the file's leaves. Under a target, the predicate is translated to the
    /// stored types, so pruners need not know about targets.
    pub(crate) fn filter(&self, scan: &Scan, predicate: &Predicate) -> Result<Filter> {
        let selected = LazyCell::new(|| self.select(scan, scan.projection.as_ref()).ok());
        let is_read =
            |leaf| selected.as_ref().is_some_and(|all| all.stored.leaves().contains(&leaf));
        // A null test on a struct can use any leaf of the struct, and prefers a leaf that needs no
        // extra decryption key.
        let needs_key = &|leaf| scan.file.metadata().needs_further_key(leaf) && !is_read(leaf);
        let filter = match &self.evolved {
            Some(evolved) => evolved.mapping.filter(predicate, needs_key),
            None => {
                Filter::bound(predicate, &Binder { needs_key, ..Binder::new(scan.file.schema()) })
            }
        };
        filter?.for_file(scan.file.metadata())
    }

    /// Returns the layout in which to decode one of the file's leaves.
    pub(crate) fn layout(&self, scan: &Scan, stored: &ColumnDescriptor) -> Layout {
        match &self.evolved {
            Some(evolved) => {
                evolved.stored_layouts.get(&stored.index()).copied().unwrap_or_default()
            }
            None => (scan.layout)(stored),
        }
    }

    /// Returns the file's field that the scan's field at `path` is read from, if any.
    pub(crate) fn stored_field(&self, scan: &Scan, path: &ColumnPath) -> Result<Option<Field>> {
        Ok(match &self.evolved {
            Some(evolved) => evolved.mapping.stored_field(path)?.cloned(),
            None => Some(scan.file.schema().field(path)?.clone()),
        })
    }

    /// Returns the index of the file's leaf that the scan's `leaf` is read from.
    pub(crate) fn source(&self, leaf: usize) -> Option<usize> {
        match &self.evolved {
            Some(evolved) => evolved.mapping.source(leaf),
            None => Some(leaf),
        }
    }
}
