//! Encodes Variant objects and arrays.
//!
//! A container's header depends on the number and size of its members. So the members are written
//! first, and the header is then appended and rotated to the front.

use super::bytes::{check_depth, kind, push_number, width_for};
use super::names::NamesBuilder;
use super::scalar::write_scalar;
use super::value::{Content, Variant};
use crate::base::error::Result;

/// A field or an item of an object or array that is still being written.
#[derive(Debug, Clone, Copy)]
pub(super) struct Member {
    /// The metadata id of a field's name, or 0 for an array item.
    pub(super) id: usize,
    /// Where the member's value starts in the output.
    pub(super) start: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Container {
    Object,
    Array,
}

/// Turns `out[start..]`, which holds exactly the values of `members`, into an object or an array by
/// inserting the header at `start`.
pub(super) fn prepend_header(
    container: Container,
    members: &[Member],
    start: usize,
    out: &mut Vec<u8>,
) -> Result<()> {
    let size = out.len() - start;
    let offset_width = width_for(size)?;
    let id_width = width_for(members.iter().map(|member| member.id).max().unwrap_or(0))?;
    let is_large = members.len() > u8::MAX.into();
    let large = usize::from(is_large);
    out.push(match container {
        Container::Object => {
            ((large << 4 | (id_width - 1) << 2 | (offset_width - 1)) << 2) as u8 | kind::OBJECT
        }
        Container::Array => ((large << 2 | (offset_width - 1)) << 2) as u8 | kind::ARRAY,
    });
    push_number(members.len(), if is_large { 4 } else { 1 }, out);
    if container == Container::Object {
        members.iter().for_each(|member| push_number(member.id, id_width, out));
    }
    members.iter().for_each(|member| push_number(member.start - start, offset_width, out));
    push_number(size, offset_width, out);
    out[start..].rotate_left(size);
    Ok(())
}

/// Encodes one value after another, each with its own metadata.
#[derive(Debug, Default)]
pub(super) struct Encoder {
    pub(super) out: Vec<u8>,
    pub(super) names: NamesBuilder,
    /// The members of all the unfinished containers, with those of the innermost last.
    members: Vec<Member>,
    depth: usize,
}

impl Encoder {
    /// Validates `value` and appends a copy, re-encoding field names against this encoder's
    /// metadata.
    pub(super) fn copy(&mut self, value: Variant<'_>) -> Result<()> {
        value.validate()?;
        self.copy_valid(value.content()?)
    }

    /// Like [`Self::copy`], for a scalar or for content that has already been validated.
    pub(super) fn copy_valid(&mut self, content: Content<'_>) -> Result<()> {
        match content {
            Content::Object(object) => self.container(Container::Object, |encoder| {
                for field in object.iter() {
                    let (name, value) = field?;
                    encoder.member(Some(name), |encoder| encoder.copy_valid(value.content()?))?;
                }
                Ok(())
            }),
            Content::Array(array) => self.container(Container::Array, |encoder| {
                for item in array.iter() {
                    encoder.member(None, |encoder| encoder.copy_valid(item?.content()?))?;
                }
                Ok(())
            }),
            scalar => write_scalar(scalar, &mut self.out),
        }
    }

    /// Adds the single value that `write` appends to the innermost unfinished container. If `write`
    /// fails, no member is added.
    pub(super) fn member(
        &mut self,
        name: Option<&str>,
        write: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let start = self.out.len();
        write(self)?;
        width_for(self.out.len()).inspect_err(|_| self.out.truncate(start))?;
        let id = name.map_or(0, |name| self.names.id_of(name));
        self.members.push(Member { id, start });
        Ok(())
    }

    /// Writes a container with the members that `fill` adds. Writes nothing on an error.
    pub(super) fn container(
        &mut self,
        container: Container,
        fill: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        check_depth(self.depth + 1)?;
        let start = self.out.len();
        let first = self.members.len();
        self.depth += 1;
        let outcome = fill(self).and_then(|()| self.close(container, first, start));
        self.depth -= 1;
        self.members.truncate(first);
        outcome.inspect_err(|_| self.out.truncate(start))
    }

    fn close(&mut self, container: Container, first: usize, start: usize) -> Result<()> {
        let members = &mut self.members[first..];
        if container == Container::Object {
            // The format requires ids and offsets in name order. The values may stay as written.
            members.sort_unstable_by_key(|member| self.names.get(member.id));
            if let Some([twice, _]) = members.array_windows().find(|[a, b]| a.id == b.id) {
                bail!(Misuse, "an object has the name {:?} twice", self.names.get(twice.id));
            }
        }
        prepend_header(container, members, start, &mut self.out)
    }
}
