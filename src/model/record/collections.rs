//! Options, pointers, lists, sets and maps as record fields.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::hash::{BuildHasher, Hash};
use std::ops::Range;
use std::sync::Arc;

use super::misfit::{Fit, Misfit};
use super::strings::{bytes_column, holds_bytes, offsets_of};
use super::traits::{
    Form, FromColumn, Read, Slots, ToColumn, field_of, slot_reader, with_nulls_of,
};
use crate::base::error::ErrorKind;
use crate::model::column::{Column, Data};
use crate::model::schema::DataType;

impl<T: ToColumn> ToColumn for Option<T> {
    const FORM: Form = Form {
        is_nullable: true,
        is_storable: T::FORM.is_storable && !T::FORM.is_nullable,
        ..T::FORM
    };

    fn data_type() -> DataType {
        T::data_type()
    }

    #[inline]
    fn to_column<'a>(values: impl Slots<'a, Self>, data_type: &DataType) -> Fit<Column>
    where
        Self: 'a,
    {
        T::to_column(values.map(|value| value?.as_ref()), data_type)
    }
}

impl<T: FromColumn> FromColumn for Option<T> {
    #[inline]
    fn null() -> Option<Self> {
        Some(None)
    }

    #[inline]
    fn reader(column: &Column) -> Fit<impl Read<Self>> {
        let read = T::reader(column)?;
        Ok(
            #[inline(always)]
            move |slot| read(slot).map(Some),
        )
    }
}

impl<T: ToColumn + ?Sized> ToColumn for &T {
    const FORM: Form = T::FORM;

    fn data_type() -> DataType {
        T::data_type()
    }

    #[inline]
    fn to_column<'a>(values: impl Slots<'a, Self>, data_type: &DataType) -> Fit<Column>
    where
        Self: 'a,
    {
        T::to_column(values.map(|value| value.copied()), data_type)
    }
}

const fn list_of(item: Form) -> Form {
    Form { is_nullable: false, elements: item.elements + 1, ..item }
}

fn list_type<T: ToColumn>() -> DataType {
    DataType::List(field_of::<T>("element").into())
}

/// Returns `true` if `T` is `u8`, whose slices are stored as binary.
fn is_byte<T: ToColumn>() -> bool {
    T::as_bytes(&[]).is_some()
}

/// Builds a column of lists or maps with these `lengths`. `items` builds the child column.
#[inline]
fn list_column(
    lengths: impl Iterator<Item = Option<usize>> + Clone,
    data_type: &DataType,
    items: impl FnOnce(&DataType) -> Fit<Column>,
) -> Fit<Column> {
    let offsets = offsets_of(lengths.clone().map(|len| len.unwrap_or(0)))?;
    let list_with = |item: usize| offsets.partition_point(|&start| start as usize <= item) - 1;
    let items =
        items(data_type.children()[0].data_type()).map_err(|misfit| misfit.at(list_with))?;
    let len = offsets.len() - 1;
    Ok(with_nulls_of(lengths, data_type, len, Data::List { offsets, items: Box::new(items) }))
}

/// Returns the items of a list or map column, and a function from a slot to its range of items.
#[inline]
fn items_of<'a>(
    column: &'a Column,
    wanted: &str,
) -> Fit<(&'a Column, impl Fn(usize) -> Range<usize> + use<'a>)> {
    let (offsets, items) = column.list().map_err(|_| Misfit::of_type(column, wanted))?;
    Ok((items, move |slot: usize| offsets[slot] as usize..offsets[slot + 1] as usize))
}

impl<T: ToColumn> ToColumn for [T] {
    const FORM: Form = list_of(T::FORM);

    fn data_type() -> DataType {
        if is_byte::<T>() { DataType::Binary } else { list_type::<T>() }
    }

    #[inline]
    fn to_column<'a>(values: impl Slots<'a, Self>, data_type: &DataType) -> Fit<Column>
    where
        Self: 'a,
    {
        if is_byte::<T>() {
            return bytes_column(values.map(|value| T::as_bytes(value?)), &DataType::Binary);
        }
        let lengths = values.clone().map(|value| value.map(<[T]>::len));
        list_column(lengths, data_type, |item| {
            T::to_column(values.flatten().flatten().map(Some), item)
        })
    }
}

impl<T: ToColumn> ToColumn for Vec<T> {
    const FORM: Form = list_of(T::FORM);

    fn data_type() -> DataType {
        <[T]>::data_type()
    }

    #[inline]
    fn to_column<'a>(values: impl Slots<'a, Self>, data_type: &DataType) -> Fit<Column>
    where
        Self: 'a,
    {
        <[T]>::to_column(values.map(|value| value.map(Vec::as_slice)), data_type)
    }
}

impl<T: FromColumn> FromColumn for Vec<T> {
    #[inline]
    fn reader(column: &Column) -> Fit<impl Read<Self>> {
        let is_bytes = is_byte::<T>() && holds_bytes(column);
        let lists = (!is_bytes).then(|| list_reader::<T>(column)).transpose()?;
        Ok(move |slot| match &lists {
            Some(read) => read(slot),
            None => Ok(T::from_bytes(column.bytes_at(slot)).unwrap_or_default()),
        })
    }
}

#[inline]
fn list_reader<T: FromColumn>(column: &Column) -> Fit<impl Read<Vec<T>>> {
    let (items, range_of) = items_of(column, "a list")?;
    let read = slot_reader::<T>(items)?;
    let copy = T::copier(items);
    Ok(move |slot| {
        let range = range_of(slot);
        if let Some(copy) = &copy {
            return Ok(copy(range));
        }
        let mut list = Vec::with_capacity(range.len());
        for item in range {
            list.push(read(item)?);
        }
        Ok(list)
    })
}

impl<T: ToColumn, const N: usize> ToColumn for [T; N] {
    const FORM: Form = Form { is_storable: T::FORM.is_storable && N > 0, ..list_of(T::FORM) };

    fn data_type() -> DataType {
        if is_byte::<T>() { DataType::FixedBinary(N) } else { list_type::<T>() }
    }

    #[inline]
    fn to_column<'a>(values: impl Slots<'a, Self>, data_type: &DataType) -> Fit<Column>
    where
        Self: 'a,
    {
        if !is_byte::<T>() {
            return <[T]>::to_column(values.map(|value| value.map(|items| &items[..])), data_type);
        }
        let mut bytes = Vec::new();
        for value in values.clone() {
            bytes.extend_from_slice(value.and_then(|items| T::as_bytes(items)).unwrap_or(&[0; N]));
        }
        Ok(with_nulls_of(values, data_type, bytes.len() / N, Data::Fixed(bytes.into())))
    }
}

impl<T: FromColumn, const N: usize> FromColumn for [T; N] {
    #[inline]
    fn reader(column: &Column) -> Fit<impl Read<Self>> {
        let read = Vec::<T>::reader(column)?;
        Ok(move |slot| {
            read(slot)?.try_into().map_err(|items: Vec<T>| {
                let cause = format!("{} items do not fit an array of {N}", items.len());
                Misfit::new(ErrorKind::Unsupported, cause)
            })
        })
    }
}

const fn map_of(key: Form, value: Form) -> Form {
    Form {
        is_nullable: false,
        is_storable: key.is_storable && !key.is_nullable && value.is_storable,
        has_unit: key.has_unit || value.has_unit,
        has_scale: key.has_scale || value.has_scale,
        elements: key.elements + value.elements + 2,
    }
}

/// Builds the struct column of keys and values for a map's `entries`.
#[inline]
fn entries_column<'a, K: ToColumn + 'a, V: ToColumn + 'a>(
    entries: impl Iterator<Item = (&'a K, &'a V)>,
    data_type: &DataType,
) -> Fit<Column> {
    // Each leaf takes a few passes over the entries, and a `Vec` is faster to iterate than a map.
    let entries = Vec::from_iter(entries);
    let parts = data_type.children();
    let keys = K::to_column(entries.iter().map(|entry| Some(entry.0)), parts[0].data_type());
    let keys = keys.map_err(|misfit| misfit.within("key"))?;
    let values = V::to_column(entries.iter().map(|entry| Some(entry.1)), parts[1].data_type());
    let values = values.map_err(|misfit| misfit.within("value"))?;
    Ok(Column::from_parts(data_type.clone(), entries.len(), None, Data::Struct(vec![keys, values])))
}

/// Returns a reader of maps. If a key is repeated, the last entry wins, as the Parquet format
/// specifies.
#[inline]
fn map_reader<K: FromColumn, V: FromColumn, M>(
    column: &Column,
    new: impl Fn(usize) -> M,
    insert: impl Fn(&mut M, K, V) -> Option<V>,
) -> Fit<impl Read<M>> {
    let (entries, range_of) = items_of(column, "a map")?;
    let (DataType::Map(_), Data::Struct(parts)) = (column.data_type(), entries.data()) else {
        return Err(Misfit::of_type(column, "a map"));
    };
    let in_key = |misfit: Misfit| misfit.within("key");
    let in_value = |misfit: Misfit| misfit.within("value");
    let key = slot_reader::<K>(&parts[0]).map_err(in_key)?;
    let value = slot_reader::<V>(&parts[1]).map_err(in_value)?;
    Ok(move |slot| {
        let range = range_of(slot);
        let mut map = new(range.len());
        for entry in range {
            insert(&mut map, key(entry).map_err(in_key)?, value(entry).map_err(in_value)?);
        }
        Ok(map)
    })
}

macro_rules! maps {
    ($($map:ident $(<$hasher:ident>)?),*) => {$(
        impl<K: ToColumn, V: ToColumn $(, $hasher)?> ToColumn for $map<K, V $(, $hasher)?> {
            const FORM: Form = map_of(K::FORM, V::FORM);

            fn data_type() -> DataType {
                DataType::map(K::data_type(), V::data_type(), V::FORM.is_nullable)
            }

            #[inline]
            fn to_column<'a>(values: impl Slots<'a, Self>, data_type: &DataType) -> Fit<Column>
            where
                Self: 'a,
            {
                let lengths = values.clone().map(|value| value.map(Self::len));
                list_column(lengths, data_type, |entry| entries_column(values.flatten().flatten(), entry))
            }
        }
    )*};
}

maps!(BTreeMap, HashMap<S>);

impl<K: FromColumn + Ord, V: FromColumn> FromColumn for BTreeMap<K, V> {
    #[inline]
    fn reader(column: &Column) -> Fit<impl Read<Self>> {
        map_reader(column, |_| Self::new(), Self::insert)
    }
}

impl<K, V, S> FromColumn for HashMap<K, V, S>
where
    K: FromColumn + Hash + Eq,
    V: FromColumn,
    S: BuildHasher + Default,
{
    #[inline]
    fn reader(column: &Column) -> Fit<impl Read<Self>> {
        map_reader(column, |len| Self::with_capacity_and_hasher(len, S::default()), Self::insert)
    }
}

/// Collections that are always stored as lists, even those of `u8`.
macro_rules! lists {
    ($($set:ident $(<$hasher:ident>)? where $($bound:path),*;)*) => {$(
        impl<T: ToColumn $(, $hasher)?> ToColumn for $set<T $(, $hasher)?> {
            const FORM: Form = list_of(T::FORM);

            fn data_type() -> DataType {
                list_type::<T>()
            }

            #[inline]
            fn to_column<'a>(values: impl Slots<'a, Self>, data_type: &DataType) -> Fit<Column>
            where
                Self: 'a,
            {
                let lengths = values.clone().map(|value| value.map(Self::len));
                list_column(lengths, data_type, |item| {
                    T::to_column(values.flatten().flatten().map(Some), item)
                })
            }
        }

        impl<T: FromColumn $(+ $bound)* $(, $hasher: BuildHasher + Default)?> FromColumn
            for $set<T $(, $hasher)?>
        {
            #[inline]
            fn reader(column: &Column) -> Fit<impl Read<Self>> {
                let read = list_reader::<T>(column)?;
                Ok(move |slot| read(slot).map(Self::from_iter))
            }
        }
    )*};
}

lists! {
    VecDeque where;
    BTreeSet where Ord;
    HashSet<S> where Hash, Eq;
}

macro_rules! pointers {
    ($($pointer:ident),*) => {$(
        impl<T: ToColumn> ToColumn for $pointer<T> {
            const FORM: Form = T::FORM;

            fn data_type() -> DataType {
                T::data_type()
            }

            #[inline]
            fn to_column<'a>(values: impl Slots<'a, Self>, data_type: &DataType) -> Fit<Column>
            where
                Self: 'a,
            {
                T::to_column(values.map(|value| value.map(|value| &**value)), data_type)
            }
        }

        impl<T: FromColumn> FromColumn for $pointer<T> {
            #[inline]
            fn null() -> Option<Self> {
                T::null().map(Self::new)
            }

            #[inline]
            fn reader(column: &Column) -> Fit<impl Read<Self>> {
                let read = T::reader(column)?;
                Ok(move |slot| read(slot).map(Self::new))
            }
        }
    )*};
}

pointers!(Box, Arc);
