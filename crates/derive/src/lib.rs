//! The derive behind marquetry's typed rows. Use it through that crate's `derive` feature.
#![forbid(unsafe_code)]

mod attributes;
mod enums;
mod structs;
mod types;

use proc_macro2::TokenStream;
use syn::{Data, DeriveInput, Error, Fields};

/// Makes a struct's fields the columns of a file, or of a struct within one. It also makes a field's
/// type of a struct with one unnamed field, which is stored as that is, and of an enum without data,
/// which is stored as the names of its variants.
///
/// | `#[parquet(…)]` | Meaning |
/// |---|---|
/// | `name = "text"` | The column's name, or the variant's. Default: its own, without any `r#` |
/// | `id = 7` | The field id that is written |
/// | `default`, `default = expression` | The value where a file lacks the column |
/// | `skip` | It is neither written nor read, and gets its default |
/// | `unit = "millis"`, `"micros"` or `"nanos"` | How times and timestamps are written. Default: `"nanos"` |
/// | `precision = 9, scale = 2` | How decimals are written. Default: 38 and 18 |
/// | `truncate` | With `unit`: finer digits are dropped, where they would be an error |
/// | `timestamp`, `local_timestamp` | With `unit`: an `i64` is a timestamp that counts in that unit |
/// | `element_ids = [8, 9]` | The field ids of list items, and of map keys and values, outermost first |
/// | `flatten` | The fields of this struct become fields of the struct around it |
/// | `with = Type` | The `Conversion` that stores the field. On a type, it stores every value of that type |
/// | `rename_all = "camelCase"` | On a type: the case of its fields' or variants' names |
#[proc_macro_derive(Record, attributes(parquet))]
pub fn derive_record(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let input = syn::parse_macro_input!(input as DeriveInput);
    expand(&input).unwrap_or_else(Error::into_compile_error).into()
}

fn expand(input: &DeriveInput) -> syn::Result<TokenStream> {
    let outer = attributes::TypeAttributes::parse(&input.attrs)?;
    let is_tuple =
        matches!(&input.data, Data::Struct(data) if matches!(data.fields, Fields::Unnamed(_)));
    if outer.rename_all.is_some() && (is_tuple || outer.with.is_some()) {
        return Err(Error::new_spanned(&input.ident, "there are no stored names to rename"));
    }
    if let Some(conversion) = &outer.with {
        return Ok(structs::expand_converted(input, conversion));
    }
    match &input.data {
        Data::Struct(data) => match &data.fields {
            Fields::Named(fields) => structs::expand(input, &outer, fields),
            Fields::Unnamed(fields) if fields.unnamed.len() == 1 => {
                structs::expand_newtype(input, &fields.unnamed[0])
            }
            _ => Err(Error::new_spanned(&input.ident, "a struct needs names for its columns")),
        },
        Data::Enum(data) => enums::expand(input, &outer, data),
        Data::Union(_) => Err(Error::new_spanned(&input.ident, "a union has no Parquet form")),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn what_has_no_form_is_refused() {
        let cases = [
            ("struct A {}", "needs a field that is not skipped"),
            ("struct A { #[parquet(skip)] a: u8 }", "needs a field that is not skipped"),
            ("struct A(u8, u8);", "needs names"),
            ("struct A { a: Vec<Option<A>> }", "holds its own type"),
            ("struct A { a: Vec<Self> }", "holds its own type"),
            ("struct A { r#a: u8, #[parquet(name = \"a\")] b: u8 }", "name \"a\" is taken"),
            ("struct A { #[parquet(id = 1)] a: u8, #[parquet(id = 1)] b: u8 }", "id 1 is taken"),
            ("struct A { #[parquet(rename = \"b\")] a: u8 }", "expected name, id"),
            ("struct A { #[parquet(unit = \"days\")] a: u8 }", "millis, micros or nanos"),
            ("struct A { #[parquet(scale = 2)] a: u8 }", "go together"),
            ("struct A { #[parquet(precision = 39, scale = 2)] a: u8 }", "from 1 to 38"),
            ("#[parquet(skip)] struct A { a: u8 }", "takes no"),
            ("enum A { B(u8) }", "with data has no Parquet form"),
            ("struct A { #[parquet(truncate)] a: u8 }", "need a unit"),
            ("struct A { #[parquet(flatten, id = 1)] a: B }", "takes nothing else"),
            ("struct A { #[parquet(id = 1, element_ids = [1])] a: B }", "id 1 is taken"),
            ("#[parquet(rename_all = \"Title\")] struct A { a: u8 }", "expected lowercase"),
            ("enum A {}", "needs a variant"),
            ("enum A { B, #[parquet(name = \"B\")] C }", "name \"B\" is taken"),
            ("enum A { #[parquet(id = 1)] B }", "only a name"),
        ];
        for (code, words) in cases {
            let error = super::expand(&syn::parse_str(code).unwrap()).unwrap_err().to_string();
            assert!(error.contains(words), "{code}: {error}");
        }
    }
}
