//! Checks that decimals fit their declared precision.

use num_bigint::BigInt;

use super::Column;
use crate::model::ordering::Key;
use crate::model::schema::DataType;

impl Column {
    /// Returns the index of the first decimal with more digits than its type allows. The column
    /// must be a flat leaf with no nulls.
    pub(crate) fn first_beyond_precision(&self) -> Option<usize> {
        match *self.data_type() {
            DataType::Decimal { precision: precision @ ..=38, .. } => {
                let bound = 10u128.pow(precision);
                self.fixed::<i128>().iter().position(|value| value.unsigned_abs() >= bound)
            }
            DataType::Decimal { precision, .. } => {
                let bound = BigInt::from(10).pow(precision);
                let is_beyond =
                    |key| matches!(key, Key::Big(value) if value.magnitude() >= bound.magnitude());
                (0..self.len()).find(|&index| self.key(index).is_some_and(is_beyond))
            }
            _ => None,
        }
    }
}
