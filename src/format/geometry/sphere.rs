//! A box that is sure to hold a geography, whose edges are not straight in its coordinates.

use super::Geometry;
use super::wkb::Path;

/// In degrees, and more than rounding can lose.
const MARGIN: f64 = 1e-9;
/// Some data runs from 0 to 360. Far beyond that, rounding would lose where a path goes next.
const FARTHEST_LONGITUDE: f64 = 360.0;
/// A geodesic on the Earth's ellipsoid rises as a great circle does over a stretch of longitude that
/// is longer by at most the flattening, 1/298.
pub(super) const ELLIPSOID_STRETCH: f64 = 1.004;

/// In degrees. Longitudes run on past ±180, so that `west` is never above `east`.
#[derive(Debug, Clone, Copy)]
pub(super) struct Region {
    pub(super) west: f64,
    pub(super) east: f64,
    pub(super) south: f64,
    pub(super) north: f64,
}

impl Region {
    const WORLD: Self = Self { west: -180.0, east: 180.0, south: -90.0, north: 90.0 };

    /// A `west` above `east` wraps the antimeridian.
    pub(super) fn new((west, east): (f64, f64), (south, north): (f64, f64)) -> Self {
        if west > east {
            return Self { west: west.min(180.0), east: east.max(-180.0) + 360.0, south, north };
        }
        Self { west, east, south, north }
    }

    /// `None` if it is empty. Its edges rise as they would over `stretch` times their longitudes.
    /// If it `is_oriented`, a polygon is what lies to the left of its shell, however large.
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
            // Such an edge may pass over either pole.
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
        if is_oriented && is_shell && (is_wide || clockwise_area > 0.0) {
            return Some(Self::WORLD);
        }
        // A ring encloses the smaller of its sides. That can hold a pole only if the ring goes half
        // way around, and reaches into the pole's hemisphere.
        if is_shell && is_wide {
            let south = if region.south <= 0.0 { -90.0 } else { region.south };
            let north = if region.north >= 0.0 { 90.0 } else { region.north };
            return Some(Self { south, north, ..Self::WORLD });
        }
        Some(region)
    }

    fn union(self, other: Self) -> Self {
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

fn shorter_way(degrees: f64) -> f64 {
    degrees - (degrees / 360.0).round() * 360.0
}

/// The latitude at which a great circle turns back between two ends that are `span` of longitude
/// apart, if it does. Along it, the latitude's tangent is a sinusoid of the longitude.
fn turning_latitude(start: f64, end: f64, span: f64) -> Option<f64> {
    let (sine, cosine) = span.to_radians().sin_cos();
    let first = start.to_radians().tan();
    let last = end.to_radians().tan();
    let first_slope = (last - first * cosine) / sine;
    let last_slope = (last * cosine - first) / sine;
    let turns = first_slope * last_slope < 0.0;
    turns.then(|| first.hypot(first_slope).atan().to_degrees().copysign(first_slope))
}
