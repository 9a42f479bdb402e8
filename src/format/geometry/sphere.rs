//! Computes a conservative bounding box for a geography, whose edges are curves in longitude and
//! latitude.

use super::Geometry;
use super::wkb::Path;

/// Padding in degrees, larger than any rounding error.
const MARGIN: f64 = 1e-9;
/// Some data uses longitudes from 0 to 360. Far beyond that, rounding would hide the direction of
/// an edge, so a path with a larger longitude is bounded by the whole world.
const FARTHEST_LONGITUDE: f64 = 360.0;
/// A geodesic on the Earth's ellipsoid bulges towards the pole like a great circle whose span of
/// longitude is longer by at most the flattening, 1/298. Spans are multiplied by this factor.
pub(super) const ELLIPSOID_STRETCH: f64 = 1.004;

/// A bounding box in degrees. Longitudes may go past ±180, so that `west` is never above `east`.
#[derive(Debug, Clone, Copy)]
pub(super) struct Region {
    pub(super) west: f64,
    pub(super) east: f64,
    pub(super) south: f64,
    pub(super) north: f64,
}

impl Region {
    const WORLD: Self = Self { west: -180.0, east: 180.0, south: -90.0, north: 90.0 };

    /// If `west` is greater than `east`, the box wraps around the antimeridian.
    pub(super) fn new((west, east): (f64, f64), (south, north): (f64, f64)) -> Self {
        if west > east {
            return Self { west: west.min(180.0), east: east.max(-180.0) + 360.0, south, north };
        }
        Self { west, east, south, north }
    }

    /// Returns a region that contains `geometry`, or `None` if the geometry is empty.
    ///
    /// Each edge is treated as a great circle over `stretch` times its span of longitude. If
    /// `is_oriented`, a polygon's interior is to the left of its exterior ring, however large that
    /// is.
    pub(super) fn around(geometry: &Geometry<'_>, stretch: f64, is_oriented: bool) -> Option<Self> {
        let mut whole: Option<Self> = None;
        geometry.for_each_path(|path| {
            let Some(part) = Self::around_path(path, stretch, is_oriented) else { return };
            whole = Some(whole.map_or(part, |whole| whole.union(part)));
        });
        whole
    }

    fn around_path(path: Path<'_>, stretch: f64, is_oriented: bool) -> Option<Self> {
        let mut vertices = path.vertices().filter(|[x, y, ..]| !x.is_nan() && !y.is_nan());
        let [mut longitude, mut latitude, ..] = vertices.next()?;
        if longitude.abs() > FARTHEST_LONGITUDE {
            return Some(Self::WORLD);
        }
        let mut region = Self::new((longitude, longitude), (latitude, latitude));
        let mut clockwise_area = 0.0;
        for [x, y, ..] in vertices {
            let step = shorter_way(x - longitude);
            let span = step.abs() * stretch + MARGIN;
            // An edge that spans 180 degrees may cross either pole.
            if x.abs() > FARTHEST_LONGITUDE || span >= 180.0 {
                return Some(Self::WORLD);
            }
            let turn = turning_latitude(latitude, y, span).unwrap_or(y);
            clockwise_area += step * latitude.midpoint(y);
            longitude += step;
            latitude = y;
            region.west = region.west.min(longitude - MARGIN);
            region.east = region.east.max(longitude + MARGIN);
            region.south = region.south.min(y).min(turn - MARGIN);
            region.north = region.north.max(y).max(turn + MARGIN);
        }
        let is_wide = region.east - region.west >= 180.0;
        let is_shell = path.is_ring() && !path.is_hole;
        // The interior of an oriented ring that runs clockwise is the rest of the globe. The signed
        // area gives the direction reliably only for a narrow ring.
        if is_oriented && is_shell && (is_wide || clockwise_area > 0.0) {
            return Some(Self::WORLD);
        }
        // Without an orientation, a ring encloses the smaller of its two sides. That side can
        // contain a pole only if the ring goes halfway around the globe and enters the pole's
        // hemisphere.
        if is_shell && is_wide {
            let south = if region.south <= 0.0 { -90.0 } else { region.south };
            let north = if region.north >= 0.0 { 90.0 } else { region.north };
            return Some(Self { south, north, ..Self::WORLD });
        }
        Some(region)
    }

    fn union(self, other: Self) -> Self {
        // Shift `other` by whole turns to lie nearest to `self`, which keeps the union narrow.
        let turns = ((self.west - other.west) / 360.0).round() * 360.0;
        Self {
            west: self.west.min(other.west + turns),
            east: self.east.max(other.east + turns),
            south: self.south.min(other.south),
            north: self.north.max(other.north),
        }
    }

    pub(super) fn meets(self, other: Self) -> bool {
        if self.south > other.north || other.south > self.north {
            return false;
        }
        // All longitudes meet at a pole.
        let shares_pole =
            self.north.min(other.north) >= 90.0 || self.south.max(other.south) <= -90.0;
        shares_pole || self.has_longitude(other.west) || other.has_longitude(self.west)
    }

    fn has_longitude(self, longitude: f64) -> bool {
        let width = self.east - self.west;
        width >= 360.0 || (longitude - self.west).rem_euclid(360.0) <= width + MARGIN
    }
}

/// Normalizes a difference in longitude to the range from -180 to 180.
fn shorter_way(degrees: f64) -> f64 {
    degrees - (degrees / 360.0).round() * 360.0
}

/// Returns the extreme latitude of a great-circle arc, if the arc reaches it between its endpoints.
/// The endpoints are at the latitudes `start` and `end`, and are `span` degrees of longitude apart.
///
/// Along a great circle, the tangent of the latitude is a sinusoid of the longitude. The arc has an
/// extreme if the slope changes sign, and the sinusoid's amplitude gives that extreme.
fn turning_latitude(start: f64, end: f64, span: f64) -> Option<f64> {
    let (sine, cosine) = span.to_radians().sin_cos();
    let first = start.to_radians().tan();
    let last = end.to_radians().tan();
    let first_slope = (last - first * cosine) / sine;
    let last_slope = (last * cosine - first) / sine;
    let turns = first_slope * last_slope < 0.0;
    turns.then(|| first.hypot(first_slope).atan().to_degrees().copysign(first_slope))
}
