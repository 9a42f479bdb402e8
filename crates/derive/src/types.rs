//! What can be told of a field's type from how it is written.

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::spanned::Spanned;
use syn::{DeriveInput, Error, GenericArgument, Generics, PathArguments, Type};

/// Its words and marks, with all brackets opened.
fn words_of(tokens: TokenStream) -> Vec<String> {
    let mut words = Vec::new();
    for token in tokens {
        match token {
            TokenTree::Group(group) => words.extend(words_of(group.stream())),
            other => words.push(other.to_string()),
        }
    }
    words
}

/// Whether `ty` has `name` as a whole path, and not as one step of a longer one.
fn mentions(ty: &Type, name: &str) -> bool {
    let words = words_of(ty.to_token_stream());
    let is_colon =
        |at: Option<usize>| at.and_then(|at| words.get(at)).is_some_and(|word| word == ":");
    (0..words.len())
        .any(|at| words[at] == name && !is_colon(at.checked_sub(1)) && !is_colon(Some(at + 1)))
}

/// Whether it has a reference or a lifetime, and so cannot be read. A `Cow` can own its text.
pub fn borrows(ty: &Type) -> bool {
    let words = words_of(ty.to_token_stream());
    let has = |wanted: &str| words.iter().any(|word| word == wanted);
    has("&") || has("'") && !has("Cow")
}

/// `generics`, with `bound` on each of `types` that depends on a type parameter.
pub fn bounded(generics: &Generics, types: &[&Type], bound: &TokenStream) -> Generics {
    let mut bounded = generics.clone();
    for ty in types {
        let words = words_of(ty.to_token_stream());
        if generics.type_params().any(|parameter| words.contains(&parameter.ident.to_string())) {
            let predicate = syn::parse_quote_spanned!(ty.span()=> #ty: #bound);
            bounded.make_where_clause().predicates.push(predicate);
        }
    }
    bounded
}

/// `conversion`, inside the same `Option`s and `Vec`s as the innermost type of `ty`.
pub fn through_options_and_vecs(ty: &Type, conversion: Type) -> Type {
    // A type that a macro passes on is in an invisible group.
    if let Type::Group(group) = ty {
        return through_options_and_vecs(&group.elem, conversion);
    }
    if let Type::Path(path) = ty
        && let Some(outer) = path.path.segments.last()
        && (outer.ident == "Option" || outer.ident == "Vec")
        && let PathArguments::AngleBracketed(arguments) = &outer.arguments
        && let Some(GenericArgument::Type(inner)) = arguments.args.first()
    {
        let outer = &outer.ident;
        let inner = through_options_and_vecs(inner, conversion);
        return syn::parse_quote!(#outer<#inner>);
    }
    conversion
}

/// By way of another type, the compiler finds it as a cycle of constants.
pub fn refuse_recursion(input: &DeriveInput, ty: &Type) -> syn::Result<()> {
    if mentions(ty, "Self") || mentions(ty, &input.ident.to_string()) {
        return Err(Error::new_spanned(ty, "a struct that holds its own type has no Parquet form"));
    }
    Ok(())
}
