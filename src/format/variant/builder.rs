//! Making a value.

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
    /// Makes what `fill` puts in the slot, or Variant's null if it puts nothing.
    ///
    /// # Errors
    ///
    /// That of `fill`, and `Limit` beyond 4 GiB.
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

    /// As [`Slot::json`].
    ///
    /// # Errors
    ///
    /// As there.
    pub fn from_json(text: &str) -> Result<Self> {
        Self::build(|slot| slot.json(text))
    }

    /// A view of it.
    pub fn as_variant(&self) -> Variant<'_> {
        Variant::with_names(Names::new(&self.metadata).unwrap_or_default(), &self.value)
    }
}

/// The place for one value. One that is dropped, or whose method fails, adds nothing.
///
/// # Errors
///
/// Its methods fail with `Limit` beyond a depth of 128 or a size of 4 GiB.
#[derive(Debug)]
#[must_use]
pub struct Slot<'a> {
    encoder: &'a mut Encoder,
    name: Option<&'a str>,
}

/// The fields of an object in the making. They may come in any order.
#[derive(Debug)]
pub struct ObjectBuilder<'a>(&'a mut Encoder);

/// The items of an array in the making.
#[derive(Debug)]
pub struct ArrayBuilder<'a>(&'a mut Encoder);

impl Slot<'_> {
    /// Puts a scalar here. `Misuse` for an object or an array, which [`Self::variant`] copies, for a
    /// decimal of over 38 digits, and for a timestamp in milliseconds.
    pub fn scalar<'a>(self, value: impl Into<Content<'a>>) -> Result<()> {
        let scalar = value.into();
        self.encoder.member(self.name, |encoder| write_scalar(scalar, &mut encoder.out))
    }

    /// Puts a copy of `value` here, and fails as [`Variant::validate`] does.
    pub fn variant(self, value: Variant<'_>) -> Result<()> {
        self.encoder.member(self.name, |encoder| encoder.copy(value))
    }

    /// Puts what the JSON `text` says here. A whole number becomes the narrowest integer that holds
    /// it, or a decimal up to 38 digits, and any other number a double. `Misuse` if the text is not
    /// JSON, has a name twice in one object, or has a number beyond a double.
    pub fn json(self, text: &str) -> Result<()> {
        self.encoder.member(self.name, |encoder| read_json(text, encoder))
    }

    /// Puts an object here. `Misuse` if `fill` gives it a name twice.
    pub fn object(self, fill: impl FnOnce(&mut ObjectBuilder<'_>) -> Result<()>) -> Result<()> {
        self.container(Container::Object, |encoder| fill(&mut ObjectBuilder(encoder)))
    }

    /// Puts an array here.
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
    /// The place for the field called `name`.
    pub fn field<'a>(&'a mut self, name: &'a str) -> Slot<'a> {
        Slot { encoder: self.0, name: Some(name) }
    }
}

impl ArrayBuilder<'_> {
    /// The place for the next item.
    pub fn item(&mut self) -> Slot<'_> {
        Slot { encoder: self.0, name: None }
    }
}
