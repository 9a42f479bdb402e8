//! Parsing `#[parquet(…)]`.

use std::collections::HashSet;

use heck::{ToKebabCase, ToLowerCamelCase, ToShoutySnakeCase, ToSnakeCase, ToUpperCamelCase};
use proc_macro2::Span;
use syn::ext::IdentExt;
use syn::{Attribute, Error, Expr, Ident, LitInt, LitStr, Token, Type, parse_quote};

use crate::types::through_options_and_vecs;

/// What the attributes of a struct or an enum say.
#[derive(Default)]
pub struct TypeAttributes {
    pub rename_all: Option<fn(&str) -> String>,
    pub with: Option<Type>,
}

impl TypeAttributes {
    pub fn parse(attributes: &[Attribute]) -> syn::Result<Self> {
        let mut parsed = Self::default();
        for attribute in ours(attributes) {
            attribute.parse_nested_meta(|meta| {
                if meta.path.is_ident("with") {
                    parsed.with = Some(meta.value()?.parse()?);
                    return Ok(());
                }
                if !meta.path.is_ident("rename_all") {
                    return Err(meta.error("a type takes nothing but rename_all or with"));
                }
                parsed.rename_all = Some(match &*meta.value()?.parse::<LitStr>()?.value() {
                    "lowercase" => str::to_lowercase,
                    "UPPERCASE" => str::to_uppercase,
                    "PascalCase" => str::to_upper_camel_case,
                    "camelCase" => str::to_lower_camel_case,
                    "snake_case" => str::to_snake_case,
                    "SCREAMING_SNAKE_CASE" => str::to_shouty_snake_case,
                    "kebab-case" => str::to_kebab_case,
                    _ => return Err(meta.error(CASES)),
                });
                Ok(())
            })?;
        }
        Ok(parsed)
    }
}

const CASES: &str = "expected lowercase, UPPERCASE, PascalCase, camelCase, snake_case, \
                     SCREAMING_SNAKE_CASE or kebab-case";

/// What the attributes of a field or a variant say.
#[derive(Default)]
pub struct Attributes {
    pub name: Option<String>,
    pub id: Option<i32>,
    pub default: Option<Expr>,
    /// Whether `default` stands alone.
    pub has_usual_default: bool,
    pub is_skipped: bool,
    /// A variant of `TimeUnit`.
    pub unit: Option<Ident>,
    pub precision: Option<u32>,
    pub scale: Option<u32>,
    pub element_ids: Vec<i32>,
    pub is_flattened: bool,
    with: Option<Type>,
    /// For an `i64` that is a timestamp, whether that is in UTC.
    timestamp: Option<bool>,
    truncates: bool,
    /// How many keys there are.
    keys: usize,
}

fn ours(attributes: &[Attribute]) -> impl Iterator<Item = &Attribute> {
    attributes.iter().filter(|attribute| attribute.path().is_ident("parquet"))
}

pub fn refuse_any(attributes: &[Attribute], place: &str) -> syn::Result<()> {
    match ours(attributes).next() {
        Some(found) => Err(Error::new_spanned(found, format!("{place} takes no #[parquet]"))),
        None => Ok(()),
    }
}

impl Attributes {
    pub fn parse(attributes: &[Attribute]) -> syn::Result<Self> {
        let mut parsed = Self::default();
        for attribute in ours(attributes) {
            attribute.parse_nested_meta(|meta| {
                let key = meta.path.get_ident().map(Ident::to_string).unwrap_or_default();
                let text = || Ok::<_, Error>(meta.value()?.parse::<LitStr>()?.value());
                let number = || meta.value()?.parse::<LitInt>();
                parsed.keys += 1;
                match &*key {
                    "with" => parsed.with = Some(meta.value()?.parse()?),
                    "flatten" => parsed.is_flattened = true,
                    "timestamp" | "local_timestamp" => parsed.timestamp = Some(key == "timestamp"),
                    "truncate" => parsed.truncates = true,
                    "element_ids" => {
                        let value = meta.value()?;
                        let list;
                        syn::bracketed!(list in value);
                        for id in list.parse_terminated(syn::parse::Parse::parse, Token![,])? {
                            parsed.element_ids.push(LitInt::base10_parse(&id)?);
                        }
                    }
                    "name" => parsed.name = Some(text()?),
                    "id" => parsed.id = Some(number()?.base10_parse()?),
                    "default" if meta.input.peek(Token![=]) => {
                        parsed.default = Some(meta.value()?.parse()?);
                    }
                    "default" => parsed.has_usual_default = true,
                    "skip" => parsed.is_skipped = true,
                    "unit" => {
                        let variant = match &*text()? {
                            "millis" => "Millis",
                            "micros" => "Micros",
                            "nanos" => "Nanos",
                            _ => return Err(meta.error("the unit is millis, micros or nanos")),
                        };
                        parsed.unit = Some(Ident::new(variant, Span::call_site()));
                    }
                    "precision" => parsed.precision = Some(number()?.base10_parse()?),
                    "scale" => parsed.scale = Some(number()?.base10_parse()?),
                    _ => {
                        let known = "name, id, element_ids, default, skip, flatten, with, unit, \
                                     truncate, timestamp, local_timestamp, precision or scale";
                        return Err(meta.error(format!("expected {known}")));
                    }
                }
                Ok(())
            })?;
        }
        let has_built_in = parsed.timestamp.is_some() || parsed.truncates;
        let conversions = [parsed.with.is_some(), parsed.timestamp.is_some(), parsed.truncates];
        let fault = match (parsed.precision, parsed.scale) {
            _ if parsed.is_flattened && parsed.keys > 1 => "flatten takes nothing else",
            _ if has_built_in && parsed.unit.is_none() => "timestamp and truncate need a unit",
            _ if conversions.into_iter().filter(|&given| given).count() > 1 => {
                "with, timestamp and truncate exclude one another"
            }
            (None, None) => return Ok(parsed),
            (Some(precision @ 1..=38), Some(scale)) if scale <= precision => return Ok(parsed),
            (Some(_), Some(_)) => "the precision is from 1 to 38, and no less than the scale",
            _ => "precision and scale go together",
        };
        Err(Error::new_spanned(ours(attributes).last(), fault))
    }

    /// The name that `ident` is stored under, unless that is `taken`.
    pub fn unique_name(
        &self,
        ident: &Ident,
        outer: &TypeAttributes,
        taken: &mut HashSet<String>,
    ) -> syn::Result<String> {
        let rename = outer.rename_all.unwrap_or(str::to_owned);
        let name = self.name.clone().unwrap_or_else(|| rename(&ident.unraw().to_string()));
        if !taken.insert(name.clone()) {
            return Err(Error::new_spanned(ident, format!("the name {name:?} is taken")));
        }
        Ok(name)
    }

    pub fn has_only_a_name(&self) -> bool {
        self.keys == usize::from(self.name.is_some())
    }

    /// The `Conversion` of a field of type `ty`, if it has one.
    pub fn conversion(&self, ty: &Type) -> Option<Type> {
        let step: i128 = match self.unit.as_ref().map(Ident::to_string).as_deref() {
            Some("Millis") => 1_000_000,
            Some("Micros") => 1_000,
            _ => 1,
        };
        let built_in = match self.timestamp {
            Some(utc) => parse_quote!(::marquetry::record::derived::Ticks<#step, #utc>),
            None if self.truncates => parse_quote!(::marquetry::record::derived::Truncated<#step>),
            None => return self.with.clone(),
        };
        Some(through_options_and_vecs(ty, built_in))
    }
}
