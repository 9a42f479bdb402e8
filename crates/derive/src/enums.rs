//! Enums without data, which are stored as the names of their variants.

use std::collections::HashSet;

use proc_macro2::TokenStream;
use quote::quote;
use syn::{DataEnum, DeriveInput, Error, Fields};

use crate::attributes::{Attributes, TypeAttributes};

pub fn expand(
    input: &DeriveInput,
    outer: &TypeAttributes,
    data: &DataEnum,
) -> syn::Result<TokenStream> {
    let ident = &input.ident;
    if data.variants.is_empty() {
        return Err(Error::new_spanned(ident, "an enum needs a variant"));
    }
    let mut taken = HashSet::new();
    let mut names = Vec::new();
    for variant in &data.variants {
        if !matches!(variant.fields, Fields::Unit) {
            return Err(Error::new_spanned(variant, "a variant with data has no Parquet form"));
        }
        let attributes = Attributes::parse(&variant.attrs)?;
        if !attributes.has_only_a_name() {
            return Err(Error::new_spanned(variant, "a variant takes only a name"));
        }
        names.push(attributes.unique_name(&variant.ident, outer, &mut taken)?);
    }
    let variants = Vec::from_iter(data.variants.iter().map(|variant| &variant.ident));
    let keys = 0..variants.len() as u32;
    let type_name = ident.to_string();
    let derived = quote!(::marquetry::record::derived);
    Ok(quote! {
        #[automatically_derived]
        impl ::marquetry::record::ToColumn for #ident {
            fn data_type() -> ::marquetry::schema::DataType {
                ::marquetry::schema::DataType::String
            }

            #[inline]
            fn to_column<'slot>(
                __values: impl #derived::Slots<'slot, Self>,
                _: &::marquetry::schema::DataType,
            ) -> ::core::result::Result<::marquetry::Column, #derived::Misfit> {
                let __key_of = |__value: &Self| match __value { #(Self::#variants => #keys,)* };
                #derived::enum_column(__values.map(move |__value| __value.map(__key_of)), &[#(#names),*])
            }
        }

        #[automatically_derived]
        impl ::marquetry::record::FromColumn for #ident {
            #[inline]
            fn reader(
                __column: &::marquetry::Column,
            ) -> ::core::result::Result<impl #derived::Read<Self>, #derived::Misfit> {
                let __text = #derived::text_reader(__column, #type_name)?;
                ::core::result::Result::Ok(move |__slot| match __text(__slot) {
                    #(#names => ::core::result::Result::Ok(Self::#variants),)*
                    _ => ::core::result::Result::Err(#derived::Misfit::of_value(__column, __slot, #type_name)),
                })
            }
        }
    })
}
