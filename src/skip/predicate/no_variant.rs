//! Stands in for the module `variant` when its Cargo feature is off.

use super::binder::Binder;
use super::node::Node;
use super::{ColumnRef, Condition};
use crate::base::error::Result;
use crate::base::lexer::Lexer;
use crate::format::variant::VariantPath;
use crate::model::schema::Field;

pub(super) fn parse_path(_: ColumnRef, _: &mut Lexer<'_>) -> Result<ColumnRef> {
    bail!(Unsupported, "a path after `:` needs the Cargo feature `variant`")
}

pub(super) fn whole_value(_: &Field) -> Option<VariantPath> {
    None
}

pub(super) fn bind(
    _: &Binder<'_>,
    _: &ColumnRef,
    path: &VariantPath,
    _: &Condition,
    _: bool,
) -> Result<Node> {
    match *path {}
}
