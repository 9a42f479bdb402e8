//! [`Conversion`], which stores a type of the caller's as one that has a Parquet form.

use std::error::Error;

use super::misfit::{Fit, Misfit};
use super::traits::{FromColumn, Read, Slots, ToColumn};
use crate::base::error::ErrorKind;
use crate::model::column::Column;
use crate::model::schema::DataType;

/// Why a value cannot be converted. The error that the caller gets adds the field and the row.
pub type ConversionError = Box<dyn Error + Send + Sync>;

/// Stores values of `T` as another type. Name the implementor in `#[parquet(with = …)]`, on a field
/// or on the definition of `T`. For a field of `Option<T>` or `Vec<T>`, name `Option<C>` or `Vec<C>`.
///
/// ```
/// use std::net::Ipv4Addr;
/// use marquetry::record::{Conversion, ConversionError, Record};
///
/// struct AsText;
///
/// impl Conversion<Ipv4Addr> for AsText {
///     type Stored = String;
///
///     fn store(address: &Ipv4Addr) -> Result<String, ConversionError> {
///         Ok(address.to_string())
///     }
///
///     fn load(text: String) -> Result<Ipv4Addr, ConversionError> {
///         Ok(text.parse()?)
///     }
/// }
///
/// #[derive(Record, Debug, PartialEq)]
/// struct Visit {
///     #[parquet(with = Option<AsText>)]
///     from: Option<Ipv4Addr>,
/// }
///
/// let visits = [Visit { from: Some(Ipv4Addr::LOCALHOST) }];
/// assert_eq!(Visit::from_batch(&Visit::to_batch(&visits)?)?, visits);
/// # Ok::<(), marquetry::Error>(())
/// ```
pub trait Conversion<T> {
    /// The type that is written: any type that a field can have and be read into.
    type Stored: FromColumn;

    /// Converts a value for writing.
    fn store(value: &T) -> Result<Self::Stored, ConversionError>;

    /// Converts a value that has been read.
    fn load(stored: Self::Stored) -> Result<T, ConversionError>;
}

impl<T, C: Conversion<T>> Conversion<Option<T>> for Option<C> {
    type Stored = Option<C::Stored>;

    fn store(value: &Option<T>) -> Result<Self::Stored, ConversionError> {
        value.as_ref().map(C::store).transpose()
    }

    fn load(stored: Self::Stored) -> Result<Option<T>, ConversionError> {
        stored.map(C::load).transpose()
    }
}

impl<T, C: Conversion<T>> Conversion<Vec<T>> for Vec<C> {
    type Stored = Vec<C::Stored>;

    fn store(value: &Vec<T>) -> Result<Self::Stored, ConversionError> {
        value.iter().map(C::store).collect()
    }

    fn load(stored: Self::Stored) -> Result<Vec<T>, ConversionError> {
        stored.into_iter().map(C::load).collect()
    }
}

/// Builds the column of the stored forms of `values`.
pub fn converted_column<'a, T: 'a, C: Conversion<T>>(
    values: impl Slots<'a, T>,
    data_type: &DataType,
) -> Fit<Column> {
    let store = |(slot, value): (usize, Option<&T>)| {
        let stored = value.map(C::store).transpose();
        stored.map_err(|cause| Misfit::new(ErrorKind::Misuse, cause).at(|_| slot))
    };
    let stored = values.enumerate().map(store).collect::<Fit<Vec<_>>>()?;
    C::Stored::to_column(stored.iter().map(Option::as_ref), data_type)
}

/// Turns a reader of stored forms into a reader of values.
pub fn converted_reader<T, C: Conversion<T>>(read: impl Read<C::Stored>) -> impl Read<T> {
    move |slot| C::load(read(slot)?).map_err(|cause| Misfit::new(ErrorKind::Unsupported, cause))
}
