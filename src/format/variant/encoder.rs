//! Laying values out. An object's or an array's header is known last, and is moved in front.

use super::bytes::{check_depth, kind, push_number, width_for};
use super::names::NamesBuilder;
use super::scalar::write_scalar;
use super::value::{Content, Variant};
use crate::base::error::Result;

/// A field or an item of an open object or array.
#[derive(Debug, Clone, Copy)]
pub(super) struct Member {
    /// Of a field's name.
    pub(super) id: usize,
    /// Where its value starts in the output.
    pub(super) start: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Container {
    Object,
    Array,
}

/// Makes a container of `members`, whose values are all that `out` has from `start` on.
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

/// Appends one value after another, each with metadata of its own.
#[derive(Debug, Default)]
pub(super) struct Encoder {
    pub(super) out: Vec<u8>,
    pub(super) names: NamesBuilder,
    /// Of all the open containers, the innermost last.
    members: Vec<Member>,
    depth: usize,
}

impl Encoder {
    /// Copies a value that has other metadata, and checks all of it.
    pub(super) fn copy(&mut self, value: Variant<'_>) -> Result<()> {
        value.validate()?;
        self.copy_valid(value.content()?)
    }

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

    /// Adds the one value that `write` gives to the open container, unless that fails.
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

    /// Writes a container of the members that `fill` adds, or on an error nothing.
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
            members.sort_unstable_by_key(|member| self.names.get(member.id));
            if let Some([twice, _]) = members.array_windows().find(|[a, b]| a.id == b.id) {
                bail!(Misuse, "an object has the name {:?} twice", self.names.get(twice.id));
            }
        }
        prepend_header(container, members, start, &mut self.out)
    }
}
