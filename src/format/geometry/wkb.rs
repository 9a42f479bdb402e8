//! Parses ISO WKB into a stream of events, in time linear in the input.
//!
//! The `wkb` crate is not used because this parser finds a bounding box in one pass with no
//! allocation, and limits the nesting depth.

use std::fmt;

use crate::base::error::Result;

/// The maximum nesting of collections. The parser recurses, so this bounds its stack use.
const MAX_DEPTH: usize = 64;

const NAMES: [&str; 7] = [
    "Point",
    "LineString",
    "Polygon",
    "MultiPoint",
    "MultiLineString",
    "MultiPolygon",
    "GeometryCollection",
];
const POINT: u32 = 1;
const LINE_STRING: u32 = 2;
const POLYGON: u32 = 3;
const MULTI_POINT: u32 = 4;
const COLLECTION: u32 = 7;

/// A geometry's type and dimensions. Displayed like `MultiPolygon Z`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GeometryType(u32);

impl GeometryType {
    pub(super) fn from_code(code: u32) -> Option<Self> {
        (code < 4000 && (POINT..=COLLECTION).contains(&(code % 1000))).then_some(Self(code))
    }

    /// Returns the ISO WKB type code: 1 to 7, plus 1000 for Z, 2000 for M or 3000 for both.
    pub fn code(self) -> u32 {
        self.0
    }

    /// Returns `true` for a `Point` or a `MultiPoint`, which have no edges.
    pub fn is_points(self) -> bool {
        matches!(self.kind(), POINT | MULTI_POINT)
    }

    pub(crate) fn is_single_point(self) -> bool {
        self.kind() == POINT
    }

    fn kind(self) -> u32 {
        self.0 % 1000
    }

    fn has_z(self) -> bool {
        self.0 / 1000 % 2 == 1
    }

    fn has_m(self) -> bool {
        self.0 >= 2000
    }

    fn axes(self) -> usize {
        2 + usize::from(self.has_z()) + usize::from(self.has_m())
    }
}

impl fmt::Display for GeometryType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let axes = ["", " Z", " M", " ZM"][self.0 as usize / 1000];
        write!(f, "{}{axes}", NAMES[self.kind() as usize - 1])
    }
}

/// What [`walk`] reports to its visitor.
pub(super) enum Event<'a> {
    /// The start of a geometry or a ring. `tag` is `None` if the parent implies the type. Unless
    /// `is_empty` is set, the contents follow, and then `End`.
    Start {
        tag: Option<GeometryType>,
        is_empty: bool,
    },
    Path(Path<'a>),
    End,
}

/// The vertices of a point, a line or a ring.
#[derive(Clone, Copy)]
pub(super) struct Path<'a> {
    bytes: &'a [u8],
    header: Header,
    pub(super) is_hole: bool,
}

impl Path<'_> {
    pub(super) fn is_ring(self) -> bool {
        self.header.geometry_type.kind() == POLYGON
    }

    /// Iterates over the vertices, giving the two to four coordinates that each stores.
    pub(super) fn coordinates(self) -> impl Iterator<Item = impl Iterator<Item = f64>> {
        let decode =
            if self.header.is_big_endian { f64::from_be_bytes } else { f64::from_le_bytes };
        let numbers = self.bytes.as_chunks().0;
        let vertices = numbers.chunks_exact(self.header.geometry_type.axes());
        vertices.map(move |vertex| vertex.iter().map(move |&number| decode(number)))
    }

    /// Iterates over the vertices as X, Y, Z and M, with NaN for a dimension that is not stored.
    pub(super) fn vertices(self) -> impl Iterator<Item = [f64; 4]> {
        let geometry_type = self.header.geometry_type;
        let has_axis = [true, true, geometry_type.has_z(), geometry_type.has_m()];
        self.coordinates().map(move |mut numbers| {
            has_axis.map(|has| if has { numbers.next().unwrap_or(f64::NAN) } else { f64::NAN })
        })
    }
}

#[derive(Clone, Copy)]
struct Header {
    geometry_type: GeometryType,
    is_big_endian: bool,
}

/// Parses one WKB value, calling `visit` for each event, and returns the value's type. After an
/// error, the caller must discard the events that it has received.
pub(super) fn walk<'a>(wkb: &'a [u8], visit: impl FnMut(Event<'a>)) -> Result<GeometryType> {
    let mut walker = Walker { rest: wkb, visit };
    let position = |walker: &Walker<'a, _>| wkb.len() - walker.rest.len();
    let outcome = walker.geometry(None, 0).and_then(|geometry_type| {
        ensure!(walker.rest.is_empty(), Corrupt, "more bytes follow the shape");
        Ok(geometry_type)
    });
    outcome
        .map_err(|error| error.context(format_args!("malformed WKB at byte {}", position(&walker))))
}

struct Walker<'a, V> {
    rest: &'a [u8],
    visit: V,
}

impl<'a, V: FnMut(Event<'a>)> Walker<'a, V> {
    fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..len).ok_or_else(|| error!(Corrupt, "the value ends early"))
    }

    fn number(&mut self, is_big_endian: bool) -> Result<u32> {
        let number: u32 = bytemuck::pod_read_unaligned(self.take(4)?);
        Ok(if is_big_endian { number.swap_bytes() } else { number })
    }

    fn header(&mut self) -> Result<Header> {
        let order = self.take(1)?[0];
        ensure!(order <= 1, Corrupt, "{order} is not a byte order");
        let is_big_endian = order == 0;
        let code = self.number(is_big_endian)?;
        let Some(geometry_type) = GeometryType::from_code(code) else {
            // PostGIS's extended WKB keeps its Z, M and SRID flags in the top three bits.
            let remark = if code >> 29 != 0 { ", though it may be one of EWKB" } else { "" };
            bail!(Corrupt, "{code} is not a type of ISO WKB{remark}")
        };
        Ok(Header { geometry_type, is_big_endian })
    }

    /// Parses one geometry. `within` is the parent's type if that is a `MultiPoint`,
    /// `MultiLineString` or `MultiPolygon`, whose members must all be of the matching kind.
    fn geometry(&mut self, within: Option<GeometryType>, depth: usize) -> Result<GeometryType> {
        ensure!(depth <= MAX_DEPTH, Limit, "collections nest more than {MAX_DEPTH} deep");
        let header = self.header()?;
        let geometry_type = header.geometry_type;
        if let Some(parent) = within {
            let fits = geometry_type.kind() + (MULTI_POINT - POINT) == parent.kind();
            ensure!(fits, Corrupt, "a {parent} holds a {geometry_type}");
        }
        let tag = within.is_none().then_some(geometry_type);
        match geometry_type.kind() {
            POINT => self.point(header, tag)?,
            LINE_STRING => self.line(header, tag, false)?,
            kind => {
                let parts = self.number(header.is_big_endian)?;
                (self.visit)(Event::Start { tag, is_empty: parts == 0 });
                for part in 0..parts {
                    match kind {
                        POLYGON => self.line(header, None, part > 0)?,
                        COLLECTION => _ = self.geometry(None, depth + 1)?,
                        _ => _ = self.geometry(Some(geometry_type), depth + 1)?,
                    }
                }
                if parts > 0 {
                    (self.visit)(Event::End);
                }
            }
        }
        Ok(geometry_type)
    }

    fn point(&mut self, header: Header, tag: Option<GeometryType>) -> Result<()> {
        let path = self.path(header, 1)?;
        // WKB stores an empty point as a point whose coordinates are all NaN.
        self.emit(path, tag, path.coordinates().flatten().all(f64::is_nan));
        Ok(())
    }

    fn line(&mut self, header: Header, tag: Option<GeometryType>, is_hole: bool) -> Result<()> {
        let vertices = self.number(header.is_big_endian)?;
        let path = self.path(header, vertices as usize)?;
        self.emit(Path { is_hole, ..path }, tag, vertices == 0);
        Ok(())
    }

    fn path(&mut self, header: Header, vertices: usize) -> Result<Path<'a>> {
        let size = vertices.saturating_mul(header.geometry_type.axes() * size_of::<f64>());
        Ok(Path { bytes: self.take(size)?, header, is_hole: false })
    }

    fn emit(&mut self, path: Path<'a>, tag: Option<GeometryType>, is_empty: bool) {
        (self.visit)(Event::Start { tag, is_empty });
        if !is_empty {
            (self.visit)(Event::Path(path));
            (self.visit)(Event::End);
        }
    }
}
