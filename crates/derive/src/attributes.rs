//! Parsing `#[parquet(…)]`.

use std::collections::HashSet;

use proc_macro2::Span;
use syn::ext::IdentExt;
use syn::{Attribute, Error, Expr, Ident, LitInt, LitStr, Token};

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
                match &*key {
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
                        let known = "name, id, default, skip, unit, precision or scale";
                        return Err(meta.error(format!("expected {known}")));
                    }
                }
                Ok(())
            })?;
        }
        let fault = match (parsed.precision, parsed.scale) {
            (None, None) => return Ok(parsed),
            (Some(precision @ 1..=38), Some(scale)) if scale <= precision => return Ok(parsed),
            (Some(_), Some(_)) => "the precision is from 1 to 38, and no less than the scale",
            _ => "precision and scale go together",
        };
        Err(Error::new_spanned(ours(attributes).last(), fault))
    }

    /// The name that `ident` is stored under, unless that is `taken`.
    pub fn unique_name(&self, ident: &Ident, taken: &mut HashSet<String>) -> syn::Result<String> {
        let name = self.name.clone().unwrap_or_else(|| ident.unraw().to_string());
        if !taken.insert(name.clone()) {
            return Err(Error::new_spanned(ident, format!("the name {name:?} is taken")));
        }
        Ok(name)
    }

    pub fn has_only_a_name(&self) -> bool {
        let has_default = self.default.is_some() || self.has_usual_default;
        let has_type = self.unit.is_some() || self.precision.is_some();
        self.id.is_none() && !has_default && !self.is_skipped && !has_type
    }
}
