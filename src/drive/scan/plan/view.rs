//! A file as its scan sees it: with its own schema, or with a target's.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::sync::Arc;

use crate::base::error::Result;
use crate::drive::scan::builder::Scan;
use crate::model::column::Layout;
use crate::model::schema::ColumnDescriptor;
use crate::skip::evolution::{Conversion, Mapping};
use crate::skip::predicate::{Binder, Filter, Predicate};
use crate::skip::projection::{Projected, Projection};

pub(crate) struct SchemaView {
    /// `None` unless the scan has a target.
    evolved: Option<Evolved>,
}

struct Evolved {
    mapping: Arc<Mapping>,
    /// For each leaf of the target.
    layouts: Arc<[Layout]>,
    /// For those of the file's leaves that are yielded as they are.
    stored_layouts: HashMap<usize, Layout>,
}

/// What is read of the file for a projection, and what makes the target's columns of that.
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

    /// With no projection, everything.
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

    pub(crate) fn filter(&self, scan: &Scan, predicate: &Predicate) -> Result<Filter> {
        let selected = LazyCell::new(|| self.select(scan, scan.projection.as_ref()).ok());
        let is_read =
            |leaf| selected.as_ref().is_some_and(|all| all.stored.leaves().contains(&leaf));
        let needs_key = &|leaf| scan.file.metadata().needs_further_key(leaf) && !is_read(leaf);
        let filter = match &self.evolved {
            Some(evolved) => evolved.mapping.filter(predicate, needs_key),
            None => {
                Filter::bound(predicate, &Binder { needs_key, ..Binder::new(scan.file.schema()) })
            }
        };
        filter?.for_file(scan.file.metadata())
    }

    /// The layout in which to decode one of the file's leaves.
    pub(crate) fn layout(&self, scan: &Scan, stored: &ColumnDescriptor) -> Layout {
        match &self.evolved {
            Some(evolved) => {
                evolved.stored_layouts.get(&stored.index()).copied().unwrap_or_default()
            }
            None => (scan.layout)(stored),
        }
    }

    /// The index of the file's leaf that the scan's `leaf` is read from.
    pub(crate) fn source(&self, leaf: usize) -> Option<usize> {
        match &self.evolved {
            Some(evolved) => evolved.mapping.source(leaf),
            None => Some(leaf),
        }
    }
}
