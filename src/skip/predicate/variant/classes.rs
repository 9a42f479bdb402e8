//! Decides which literals a Variant's values can be compared with. Types fall into classes, such as
//! numbers and strings, and a value never passes a comparison with a literal of another class.

use std::ops::Bound;
use std::sync::Arc;

use crate::base::error::Result;
use crate::model::schema::{ColumnDescriptor, DataType};
use crate::skip::predicate::in_list::InList;
use crate::skip::predicate::literal::{Constant, TextKind};
use crate::skip::predicate::pattern::Token;
use crate::skip::predicate::{Condition, Literal, Test};

/// Builds the test of `leaf` for `condition`. An `IN` list keeps only the literals of the leaf's
/// class. Returns `None` if the literals are of another class, so that no value can pass.
pub(super) fn test_of_class(
    leaf: &ColumnDescriptor,
    condition: &Condition,
    negated: bool,
) -> Result<Option<Test>> {
    let suits = |literal: &Literal| literal.is_of_class(leaf.data_type());
    let suits_bound = |bound: &Bound<Literal>| match bound {
        Bound::Included(literal) | Bound::Excluded(literal) => suits(literal),
        Bound::Unbounded => true,
    };
    let is_bytes = matches!(leaf.data_type(), DataType::String | DataType::Binary);
    let condition = match condition {
        Condition::IsNull => Some(condition.clone()),
        Condition::Range(low, high) => {
            (suits_bound(low) && suits_bound(high)).then(|| condition.clone())
        }
        Condition::In(list) if list.literals.iter().all(suits) => Some(condition.clone()),
        Condition::In(list) => {
            let own = Vec::from_iter(list.literals.iter().filter(|one| suits(one)).cloned());
            (!own.is_empty()).then(|| Condition::In(Arc::new(InList::new(own))))
        }
        Condition::StartsWith(prefix) => (is_bytes && suits(prefix)).then(|| condition.clone()),
        Condition::Matches(tokens, _) => {
            let fits =
                |token: &Token<Literal>| !matches!(token, Token::Literal(part) if !suits(part));
            (is_bytes && tokens.iter().all(fits)).then(|| condition.clone())
        }
        Condition::Custom(_) => bail!(Misuse, "a Variant holds no geometries"),
    };
    condition.map(|condition| Test::new(leaf, leaf, &condition, negated)).transpose()
}

pub(super) fn check_literals(condition: &Condition) -> Result<()> {
    match condition {
        Condition::In(list) => list.literals.iter().try_for_each(Literal::check_temporal),
        Condition::Range(low, high) => [low, high].into_iter().try_for_each(|bound| match bound {
            Bound::Included(literal) | Bound::Excluded(literal) => literal.check_temporal(),
            Bound::Unbounded => Ok(()),
        }),
        _ => Ok(()),
    }
}

impl Literal {
    /// Returns `true` if Variant values of `data_type` can be compared with this literal.
    fn is_of_class(&self, data_type: &DataType) -> bool {
        let kind = match data_type {
            DataType::Boolean => {
                return matches!(self.constant, Constant::Null | Constant::Boolean(_));
            }
            DataType::Binary => {
                return matches!(self.constant, Constant::Null | Constant::Bytes(_));
            }
            DataType::String | DataType::Uuid => TextKind::String,
            DataType::Date | DataType::Time { .. } | DataType::Timestamp { .. } => {
                TextKind::Temporal
            }
            _ => TextKind::Number,
        };
        let own = match self.constant {
            Constant::Null => return true,
            Constant::Boolean(_) | Constant::Bytes(_) => return false,
            Constant::Number(_) => TextKind::Number,
            Constant::Instant(_) | Constant::TimeOfDay(_) => TextKind::Temporal,
            Constant::Text(_) => self.text_kind,
        };
        own == kind && self.place(data_type).is_some()
    }

    /// Fails if a date or time literal cannot be parsed. Otherwise the literal would belong to no
    /// class, and would silently match nothing.
    fn check_temporal(&self) -> Result<()> {
        let is_sound =
            self.text_kind != TextKind::Temporal || self.instant().or(self.time_of_day()).is_some();
        match &self.constant {
            Constant::Text(text) if !is_sound => bail!(Misuse, "{text:?} is not a date or a time"),
            _ => Ok(()),
        }
    }
}
