//! Structs. The code for each field has the span of its type, so that an error points there. Its
//! locals start with `__`, so that no constant or default of the caller's is taken for one.

use std::collections::HashSet;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{DeriveInput, Error, Field, FieldsNamed, Ident, Type};

use crate::attributes::{self, Attributes, TypeAttributes};
use crate::types::{borrows, bounded, refuse_recursion};

/// A field that is stored.
struct Member<'a> {
    ident: &'a Ident,
    ty: &'a Type,
    conversion: Option<Type>,
    /// `ty`, or what its conversion makes of it.
    stored: Type,
    name: String,
    attributes: Attributes,
}

pub fn expand(
    input: &DeriveInput,
    outer: &TypeAttributes,
    fields: &FieldsNamed,
) -> syn::Result<TokenStream> {
    let mut members = Vec::new();
    let mut skipped = Vec::new();
    let mut defaulted = Vec::new();
    let mut names = HashSet::new();
    let mut ids = HashSet::new();
    for field in &fields.named {
        let Some(ident) = &field.ident else { continue };
        let mut attributes = Attributes::parse(&field.attrs)?;
        if attributes.default.is_none() && (attributes.has_usual_default || attributes.is_skipped) {
            attributes.default = Some(
                syn::parse_quote_spanned!(field.ty.span()=> ::core::default::Default::default()),
            );
            defaulted.push(&field.ty);
        }
        if attributes.is_skipped {
            let value = attributes.default;
            skipped.push(quote!(#ident: #value));
            continue;
        }
        let ty = &field.ty;
        let conversion = attributes.conversion(ty);
        let stored = match &conversion {
            Some(with) => {
                syn::parse_quote!(<#with as ::marquetry::record::Conversion<#ty>>::Stored)
            }
            None => refuse_recursion(input, ty).map(|()| ty.clone())?,
        };
        let mut given_ids = attributes.id.iter().chain(&attributes.element_ids);
        if let Some(id) = given_ids.find(|&&id| !ids.insert(id)) {
            return Err(Error::new_spanned(ident, format!("the id {id} is taken")));
        }
        let name = match attributes.is_flattened {
            true => String::new(),
            false => attributes.unique_name(ident, outer, &mut names)?,
        };
        members.push(Member { ident, ty, conversion, stored, name, attributes });
    }
    if members.is_empty() {
        return Err(Error::new_spanned(&input.ident, "a struct needs a field that is not skipped"));
    }
    let derived = quote!(::marquetry::record::derived);
    let checks = members.iter().map(Member::checks);
    let fields = members.iter().map(Member::field);
    let columns = members.iter().map(Member::column);
    let idents = members.iter().map(|member| member.ident);
    let readers = members.iter().map(Member::reader);
    let reads =
        Vec::from_iter((0..members.len()).map(|position| format_ident!("__read_{position}")));
    let bodies = Bodies {
        form: quote!({ #(#checks)* #derived::Form::PLAIN }),
        data_type: quote! {
            let mut __fields = ::std::vec::Vec::new();
            #(::core::iter::Extend::extend(&mut __fields, #fields);)*
            ::marquetry::schema::DataType::Struct(::core::iter::FromIterator::from_iter(__fields))
        },
        to_column: quote! {
            let mut __members = ::std::vec::Vec::with_capacity(__data_type.children().len());
            #(
                let __added = #columns;
                ::core::iter::Extend::extend(&mut __members, __added);
            )*
            ::core::result::Result::Ok(#derived::struct_column(__values, __data_type, __members))
        },
        null: quote!(::core::option::Option::None),
        reader: quote! {
            #(let #reads = #readers;)*
            ::core::result::Result::Ok(#[inline(always)] move |__slot| {
                ::core::result::Result::Ok(Self { #(#idents: #reads(__slot)?,)* #(#skipped,)* })
            })
        },
    };
    let types = Vec::from_iter(members.iter().map(|member| &member.stored));
    let ident = &input.ident;
    let generics = bounded(&input.generics, &types, &quote!(::marquetry::record::ToColumn));
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let conversions = conversions(input, &types, &defaulted, bodies);
    Ok(quote! {
        #conversions

        #[automatically_derived]
        impl #parameters ::marquetry::Record for #ident #arguments #bounds {}
    })
}

/// A struct with one unnamed field.
pub fn expand_newtype(input: &DeriveInput, field: &Field) -> syn::Result<TokenStream> {
    attributes::refuse_any(&field.attrs, "an unnamed field")?;
    refuse_recursion(input, &field.ty)?;
    let ty = &field.ty;
    let to = quote_spanned!(ty.span()=> <#ty as ::marquetry::record::ToColumn>);
    let from = quote_spanned!(ty.span()=> <#ty as ::marquetry::record::FromColumn>);
    let bodies = Bodies {
        form: quote!(#to::FORM),
        data_type: quote!(#to::data_type()),
        to_column: quote!(#to::to_column(__values.map(|__value| __value.map(|__value| &__value.0)), __data_type)),
        null: quote!(#from::null().map(Self)),
        reader: quote! {
            let __read = #from::reader(__column)?;
            ::core::result::Result::Ok(move |__slot| __read(__slot).map(Self))
        },
    };
    Ok(conversions(input, &[ty], &[], bodies))
}

/// Any type that has a conversion.
pub fn expand_converted(input: &DeriveInput, with: &Type) -> TokenStream {
    let stored = quote!(<#with as ::marquetry::record::Conversion<Self>>::Stored);
    let derived = quote!(::marquetry::record::derived);
    let from = quote!(<#stored as ::marquetry::record::FromColumn>);
    let bodies = Bodies {
        form: quote!(<#stored as ::marquetry::record::ToColumn>::FORM),
        data_type: quote!(<#stored as ::marquetry::record::ToColumn>::data_type()),
        to_column: quote!(#derived::converted_column::<Self, #with>(__values, __data_type)),
        null: quote!(<#with as ::marquetry::record::Conversion<Self>>::load(#from::null()?).ok()),
        reader: quote!(#from::reader(__column).map(#derived::converted_reader::<Self, #with>)),
    };
    conversions(input, &[], &[], bodies)
}

/// Of the items of `ToColumn` and `FromColumn`.
struct Bodies {
    form: TokenStream,
    data_type: TokenStream,
    to_column: TokenStream,
    null: TokenStream,
    reader: TokenStream,
}

/// `types` are those of the stored fields, and `defaulted` those that have to be `Default`.
fn conversions(
    input: &DeriveInput,
    types: &[&Type],
    defaulted: &[&Type],
    bodies: Bodies,
) -> TokenStream {
    let Bodies { form, data_type, to_column, null, reader } = bodies;
    let ident = &input.ident;
    let derived = quote!(::marquetry::record::derived);
    let to_generics = bounded(&input.generics, types, &quote!(::marquetry::record::ToColumn));
    let (parameters, arguments, to_bounds) = to_generics.split_for_impl();
    let from_generics = bounded(&input.generics, types, &quote!(::marquetry::record::FromColumn));
    let from_bounds =
        bounded(&from_generics, defaulted, &quote!(::core::default::Default)).where_clause;
    // A constant is checked only where it is used. That of a generic type has to wait for that.
    let check = input.generics.params.is_empty().then(
        || quote!(const _: #derived::Form = <#ident as ::marquetry::record::ToColumn>::FORM;),
    );
    let writing = quote! {
        #check

        #[automatically_derived]
        impl #parameters ::marquetry::record::ToColumn for #ident #arguments #to_bounds {
            const FORM: #derived::Form = #form;

            fn data_type() -> ::marquetry::schema::DataType {
                let _ = <Self as ::marquetry::record::ToColumn>::FORM;
                #data_type
            }

            #[inline]
            fn to_column<'__slot>(
                __values: impl #derived::Slots<'__slot, Self>,
                __data_type: &::marquetry::schema::DataType,
            ) -> ::core::result::Result<::marquetry::Column, #derived::Misfit>
            where
                Self: '__slot,
            {
                #to_column
            }
        }
    };
    if types.iter().any(|ty| borrows(ty)) {
        return writing;
    }
    quote! {
        #writing

        #[automatically_derived]
        impl #parameters ::marquetry::record::FromColumn for #ident #arguments #from_bounds {
            #[inline]
            fn null() -> ::core::option::Option<Self> {
                #null
            }

            #[inline]
            fn reader(
                __column: &::marquetry::Column,
            ) -> ::core::result::Result<impl #derived::Read<Self>, #derived::Misfit> {
                #reader
            }
        }
    }
}

fn optional(value: Option<impl ToTokens>) -> TokenStream {
    match value {
        Some(value) => quote!(::core::option::Option::Some(#value)),
        None => quote!(::core::option::Option::None),
    }
}

impl Member<'_> {
    fn span(&self) -> Span {
        self.ty.span()
    }

    fn checks(&self) -> TokenStream {
        let Self { stored: ty, attributes, .. } = self;
        let form = quote_spanned!(self.span()=> <#ty as ::marquetry::record::ToColumn>::FORM);
        let mut checks = quote_spanned! {self.span()=>
            ::core::assert!(
                #form.is_storable,
                "this field has no Parquet form: it has an Option of an Option, an Option as a key, or an empty array"
            );
        };
        if attributes.unit.is_some() {
            checks.extend(quote_spanned! {self.span()=>
                ::core::assert!(#form.has_unit, "only a time or a timestamp takes a unit");
            });
        }
        if attributes.scale.is_some() {
            checks.extend(quote_spanned! {self.span()=>
                ::core::assert!(#form.has_scale, "only a decimal takes a precision and a scale");
            });
        }
        if let count @ 1.. = attributes.element_ids.len() {
            checks.extend(quote_spanned! {self.span()=>
                ::core::assert!(#form.elements >= #count, "there are more ids than elements");
            });
        }
        checks
    }

    fn field(&self) -> TokenStream {
        let Self { stored: ty, name, attributes, .. } = self;
        let derived = quote!(::marquetry::record::derived);
        if attributes.is_flattened {
            return quote_spanned!(self.span()=> #derived::flattened_fields::<#ty>());
        }
        let id = optional(attributes.id);
        let element_ids = &attributes.element_ids;
        let unit =
            attributes.unit.as_ref().map(|unit| quote!(::marquetry::schema::TimeUnit::#unit));
        let unit = optional(unit);
        let digits = attributes.precision.zip(attributes.scale);
        let digits = optional(digits.map(|(precision, scale)| quote!((#precision, #scale))));
        quote_spanned! {self.span()=>
            [#derived::field::<#ty>(
                #name,
                #derived::Attributes { id: #id, element_ids: &[#(#element_ids),*], unit: #unit, digits: #digits },
            )]
        }
    }

    /// Its column, or its columns if it is flattened.
    fn column(&self) -> TokenStream {
        let Self { ident, ty, name, .. } = self;
        let derived = quote!(::marquetry::record::derived);
        let values = quote! {
            ::core::clone::Clone::clone(&__values).map(|__value| __value.map(|__value| &__value.#ident))
        };
        let build = match &self.conversion {
            Some(with) => quote!(converted_member_column::<#ty, #with>),
            None if self.attributes.is_flattened => {
                return quote!(#derived::flattened_columns::<#ty>(#values)?);
            }
            None => quote!(member_column::<#ty>),
        };
        quote!([#derived::#build(#values, __data_type, __members.len(), #name)?])
    }

    fn reader(&self) -> TokenStream {
        let Self { ty, name, attributes, .. } = self;
        // It has to be the parameter of `reader`, whatever macro the type came from.
        let column = quote!(__column);
        let default = optional(attributes.default.as_ref().map(|value| quote!(|| #value)));
        let read = match &self.conversion {
            Some(with) => quote_spanned!(self.span()=> converted_member_reader::<#ty, #with>),
            None if attributes.is_flattened => {
                return quote!(<#ty as ::marquetry::record::FromColumn>::reader(#column)?);
            }
            None => quote_spanned!(self.span()=> member_reader::<#ty>),
        };
        quote_spanned!(self.span()=> ::marquetry::record::derived::#read(#column, #name, #default)?)
    }
}
