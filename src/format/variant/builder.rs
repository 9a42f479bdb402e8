//! The public API for building a Variant value.

use super::encoder::{Container, Encoder};
use super::json::read_json;
use super::names::Names;
use super::scalar::write_scalar;
use super::value::{Content, Variant};
use crate::base::error::Result;

/// An owned Variant value.
///
/// ```
/// use marquetry::variant::VariantBuf;
///
/// let event = VariantBuf::build(|slot| {
///     slot.object(|event| {
///         event.field("id").scalar(7)?;
///         event.field("tags").array(|tags| tags.item().scalar("new"))
///     })
/// })?;
/// assert_eq!(event.as_variant().to_json()?, r#"{"id":7,"tags":["new"]}"#);
/// # Ok::<(), marquetry::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct VariantBuf {
    metadata: Vec<u8>,
    value: Vec<u8>,
}

impl VariantBuf {
    /// Builds the value that `fill` writes to the slot, or a Variant null if `fill` writes nothing.
    ///
    /// # Errors
    ///
    /// Any error from `fill`, and `Limit` if the value exceeds 4 GiB.
    pub fn build(fill: impl FnOnce(Slot<'_>) -> Result<()>) -> Result<Self> {
        let mut encoder = Encoder::default();
        fill(Slot { encoder: &mut encoder, name: None })?;
        if encoder.out.is_empty() {
            encoder.copy_valid(Content::Null)?;
        }
        let mut metadata = Vec::new();
        encoder.names.finish(&mut metadata)?;
        Ok(Self { metadata, value: encoder.out })
    }

    /// Parses JSON `text` into a value, by the rules of [`Slot::json`].
    ///
    /// # Errors
    ///
    /// The same as [`Slot::json`].
    pub fn from_json(text: &str) -> Result<Self> {
        Self::build(|slot| slot.json(text))
    }

    /// Borrows the value as a [`Variant`].
    pub fn as_variant(&self) -> Variant<'_> {
        Variant::with_names(Names::new(&self.metadata).unwrap_or_default(), &self.value)
    }
}

/// The destination for one value. Nothing is added if the slot is dropped or its method fails.
///
/// # Errors
///
/// Every method fails with `Limit` beyond a depth of 128 or a size of 4 GiB.
#[derive(Debug)]
#[must_use]
pub struct Slot<'a> {
    encoder: &'a mut Encoder,
    name: Option<&'a str>,
}

/// Adds fields to an object that is being built. Fields may be added in any order.
#[derive(Debug)]
pub struct ObjectBuilder<'a>(&'a mut Encoder);

/// Adds items to an array that is being built.
#[derive(Debug)]
pub struct ArrayBuilder<'a>(&'a mut Encoder);

impl Slot<'_> {
    /// Writes a scalar. Fails with `Misuse` for an object or an array (copy those with
    /// [`Self::variant`]), a decimal of over 38 digits, or a timestamp in milliseconds.
    pub fn scalar<'a>(self, value: impl Into<Content<'a>>) -> Result<()> {
        let scalar = value.into();
        self.encoder.member(self.name, |encoder| write_scalar(scalar, &mut encoder.out))
    }

    /// Writes a copy of `value`. Fails if [`Variant::validate`] would.
    pub fn variant(self, value: Variant<'_>) -> Result<()> {
        self.encoder.member(self.name, |encoder| encoder.copy(value))
    }

    /// Parses JSON `text` and writes the resulting value.
    ///
    /// An integer becomes the narrowest integer type that fits, or else a decimal of up to 38
    /// digits. Any other number becomes a double if that preserves its digits, and otherwise a
    /// decimal.
    ///
    /// Fails with `Misuse` if the text is not JSON, has a duplicate key in an object, or has a
    /// number that neither a double nor a decimal can preserve.
    pub fn json(self, text: &str) -> Result<()> {
        self.encoder.member(self.name, |encoder| read_json(text, encoder))
    }

    /// Writes an object with the fields that `fill` adds. Fails with `Misuse` on a duplicate name.
    pub fn object(self, fill: impl FnOnce(&mut ObjectBuilder<'_>) -> Result<()>) -> Result<()> {
        self.container(Container::Object, |encoder| fill(&mut ObjectBuilder(encoder)))
    }

    /// Writes an array with the items that `fill` adds.
    pub fn array(self, fill: impl FnOnce(&mut ArrayBuilder<'_>) -> Result<()>) -> Result<()> {
        self.container(Container::Array, |encoder| fill(&mut ArrayBuilder(encoder)))
    }

    fn container(
        self,
        kind: Container,
        fill: impl FnOnce(&mut Encoder) -> Result<()>,
    ) -> Result<()> {
        self.encoder.member(self.name, |encoder| encoder.container(kind, fill))
    }
}

impl ObjectBuilder<'_> {
    /// Returns the slot for the field called `name`.
    pub fn field<'a>(&'a mut self, name: &'a str) -> Slot<'a> {
        Slot { encoder: self.0, name: Some(name) }
    }
}

impl ArrayBuilder<'_> {
    /// Returns the slot for the next item.
    pub fn item(&mut self) -> Slot<'_> {
        Slot { encoder: self.0, name: None }
    }
}
