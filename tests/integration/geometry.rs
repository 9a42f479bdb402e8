//! Shapes: their WKB, their statistics and the box filter.

use std::path::PathBuf;

use fastrand::Rng;
use marquetry::error::ErrorKind;
use marquetry::geometry::{Geometry, GeometryStatistics};
use marquetry::metadata::KeyValue;
use marquetry::predicate::Predicate;
use marquetry::types::Bytes;
use marquetry::write::{FileWriter, WriteOptions};
use marquetry::{Column, ParquetFile, col};

use crate::setting::setting;
use crate::support::*;

type Vertex = [f64; 2];

fn header(code: u32) -> Vec<u8> {
    [&[1], &code.to_le_bytes()[..]].concat()
}

fn counted(code: u32, count: usize) -> Vec<u8> {
    [header(code), (count as u32).to_le_bytes().into()].concat()
}

fn numbers(vertices: &[Vertex]) -> Vec<u8> {
    vertices.as_flattened().iter().flat_map(|number| number.to_le_bytes()).collect()
}

fn point(vertex: Vertex) -> Vec<u8> {
    [header(1), numbers(&[vertex])].concat()
}

fn line(vertices: &[Vertex]) -> Vec<u8> {
    [counted(2, vertices.len()), numbers(vertices)].concat()
}

fn polygon(ring: &[Vertex]) -> Vec<u8> {
    [&counted(3, 1), &line(ring)[5..]].concat()
}

/// A file of `id` and `g`.
fn shapes_file(annotation: &str, shapes: &[Option<Vec<u8>>], options: WriteOptions) -> Bytes {
    let schema = format!("message m {{ required int64 id; optional binary g {annotation}; }}");
    let mut writer = FileWriter::new(Vec::new(), &schema.parse().unwrap(), options).unwrap();
    let values = Column::from_options(shapes.iter().map(Option::as_deref)).unwrap();
    writer.write(&batch([("id", integers(0..shapes.len() as i64)), ("g", values)])).unwrap();
    finish(writer)
}

fn all_statistics(file: &ParquetFile, path: &str) -> Vec<GeometryStatistics> {
    let leaf = file.schema().column(path).unwrap().index();
    let chunks = file.metadata().row_groups().map(|group| group.column(leaf).unwrap());
    chunks.map(|chunk| GeometryStatistics::of_chunk(&chunk)).collect()
}

fn meeting(file: &ParquetFile, [xmin, ymin, xmax, ymax]: [f64; 4]) -> Vec<i64> {
    ids(file.scan().filter(col("g").box_intersects(xmin, ymin, xmax, ymax)))
}

fn public_file(name: &str) -> Option<ParquetFile> {
    let folder = PathBuf::from(setting("PARQUET_TEST_DATA")?).join("geospatial");
    Some(ParquetFile::open(folder.join(format!("{name}.parquet"))).unwrap())
}

fn geo_key(column: &str) -> WriteOptions {
    let key = format!(r#"{{"columns": {{"g": {{"encoding": "WKB", {column}}}}}}}"#);
    WriteOptions::default().key_value(KeyValue::new("geo", Some(key.into())))
}

#[test]
fn each_part_has_its_own_byte_order() {
    let numbers = [1.5f64, -2.0, 7.0].map(f64::to_be_bytes);
    let big_endian = [&[0, 0, 0, 0x07, 0xd1], numbers.as_flattened()].concat();
    let wkb = [counted(7, 2), big_endian, point([3.0, f64::NAN])].concat();
    let shape = Geometry::parse(&wkb).unwrap();
    assert_eq!(shape.to_string(), "GEOMETRYCOLLECTION (POINT M (1.5 -2 7), POINT (3 NaN))");
    let bounds = shape.bounding_box().unwrap();
    assert_eq!([bounds.x, bounds.y], [(1.5, 3.0), (-2.0, -2.0)]);
    assert_eq!([bounds.z, bounds.m], [(None, None), (Some(7.0), Some(7.0))]);
}

#[test]
fn malformed_wkb_is_refused() {
    let whole = [counted(6, 1), polygon(&[[0.0, 0.0], [1.0, 1.0]])].concat();
    for len in 0..whole.len() {
        assert_fails(Geometry::parse(&whole[..len]), ErrorKind::Corrupt, "ends early");
    }
    for (wkb, words) in [
        ([&whole[..], &[0]].concat(), "more bytes follow"),
        (counted(2, u32::MAX as usize), "ends early"),
        (counted(7, u32::MAX as usize), "ends early"),
        (vec![2; 21], "not a byte order"),
        (header(8), "8 is not a type"),
        (header(0x2000_0001), "EWKB"),
        ([counted(4, 1), line(&[])].concat(), "a MultiPoint holds a LineString"),
    ] {
        assert_fails(Geometry::parse(&wkb), ErrorKind::Corrupt, words);
    }
    assert_fails(Geometry::parse(&counted(7, 1).repeat(100_000)), ErrorKind::Limit, "deep");
}

#[test]
fn the_public_shapes_have_their_text_and_their_statistics() {
    for name in ["geospatial", "geospatial-with-nan"] {
        let Some(file) = public_file(name) else { return };
        let mut writer = FileWriter::new(Vec::new(), file.schema(), Default::default()).unwrap();
        for batch in file.scan().batches().unwrap().map(Result::unwrap) {
            let texts = batch.column("wkt").unwrap().iter::<&str>().unwrap();
            let shapes = batch.column("geometry").unwrap().iter::<&[u8]>().unwrap();
            for (text, wkb) in texts.zip(shapes) {
                let shown = wkb.map(|wkb| Geometry::parse(wkb).unwrap().to_string());
                assert_eq!(shown, text.map(|text| text.replace("nan", "NaN")));
            }
            writer.write(&batch).unwrap();
            writer.finish_row_group().unwrap();
        }
        let copy = open(&finish(writer));
        assert_eq!(all_statistics(&copy, "geometry"), all_statistics(&file, "geometry"));
        assert_verifies(&file);
    }
}

#[test]
fn the_public_geographies_reach_the_sides_of_their_boxes() {
    for name in ["geography-points", "geography-lines", "geography-polygons"] {
        let Some(file) = public_file(name) else { return };
        assert_verifies(&file);
        for (group, statistics) in all_statistics(&file, "geometry").into_iter().enumerate() {
            let bounds = statistics.bounding_box().unwrap();
            let mut plan = file.metadata().access_plan();
            (0..file.metadata().row_groups().len())
                .filter(|&other| other != group)
                .for_each(|other| plan.skip(other));
            let has_rows = |xmin, ymin, xmax, ymax| {
                let filter = col("geometry").box_intersects(xmin, ymin, xmax, ymax);
                !rows(file.scan().access_plan(plan.clone()).filter(filter)).is_empty()
            };
            // The writer's boxes have a little to spare.
            let spare = 1e-6;
            let ((west, east), (south, north)) = (bounds.x, bounds.y);
            // This one box reaches a pole that none of its polygons is near.
            let is_loose = name == "geography-polygons" && group == 28;
            assert_eq!(has_rows(-180.0, north - spare, 180.0, north), !is_loose, "{name} {group}");
            assert!(has_rows(-180.0, south, 180.0, south + spare), "{name} {group}");
            if east - west < 360.0 {
                assert!(has_rows(west, south, west + spare, north), "{name} {group}");
                assert!(has_rows(east - spare, south, east, north), "{name} {group}");
            }
        }
    }
}

#[test]
fn a_box_passes_the_same_rows_pruned_or_not() {
    let mut pruned = 0;
    for seed in 0..100 {
        let rng = &mut Rng::with_seed(seed);
        let any_line = |row: i32| {
            let count = rng.usize(..4);
            let is_null = rng.u8(..8) == 0;
            let vertex = |_| [row / 4 + rng.i32(..).rem_euclid(5), rng.i32(0..20)].map(f64::from);
            (!is_null).then(|| Vec::from_iter((0..count).map(vertex)))
        };
        let lines = Vec::from_iter((0..200).map(any_line));
        let shapes = Vec::from_iter(lines.iter().map(|one| one.as_deref().map(line)));
        let options = WriteOptions::default().row_group_rows(30);
        let file = open(&shapes_file("(GEOMETRY)", &shapes, options));
        assert_verifies(&file);

        let [xmin, xmax, ymin] = [55, 55, 20].map(|end| f64::from(rng.i32(0..end)));
        let ymax = ymin + 3.0;
        let meets = |line: &[Vertex]| {
            let starts = line.iter().any(|&[x, _]| x <= xmax);
            let ends = line.iter().any(|&[x, _]| x >= xmin);
            let in_x = if xmin > xmax { starts || ends } else { starts && ends };
            in_x && line.iter().any(|&[_, y]| y <= ymax) && line.iter().any(|&[_, y]| y >= ymin)
        };
        for (not, wanted) in [("", true), ("not", false)] {
            let text = format!("{not} Box_Intersects(g, {xmin}, {ymin},{xmax} , {ymax})");
            let scan = file.scan().filter(text.parse::<Predicate>().unwrap());
            let passes = |&id: &i64| lines[id as usize].as_deref().map(meets) == Some(wanted);
            let expected = Vec::from_iter((0..200).filter(passes));
            assert_eq!(ids(scan.clone()), expected, "{seed} {text}");
            assert_eq!(ids(scan.clone().pruners([])), expected, "{seed} {text}");
            pruned += 200 - scan.reader().unwrap().plan().unwrap().access_plan().count();
        }
    }
    assert!(pruned > 4000, "{pruned}");
}

#[test]
fn a_wrapped_box_keeps_a_planar_shape_that_spans_its_gap() {
    let across = [Some(line(&[[175.0, 0.0], [-175.0, 1.0]]))];
    let wrapped = tamper(&shapes_file("(GEOMETRY)", &across, Default::default()), |footer, _| {
        let details = footer.row_groups[0].columns[1].meta_data.as_mut().unwrap();
        let bounds = details.geospatial_statistics.as_mut().unwrap().bbox.as_mut().unwrap();
        std::mem::swap(&mut bounds.xmin, &mut bounds.xmax);
    });
    assert_eq!(meeting(&open(&wrapped), [-10.0, 0.0, 10.0, 5.0]), [0]);
}

#[test]
fn a_wrapped_box_prunes_and_a_void_one_does_not() {
    let shapes = [[175.0, 0.0], [-175.0, 1.0]].map(|vertex| Some(point(vertex)));
    for annotation in ["(GEOMETRY)", "(GEOGRAPHY)"] {
        let with_x = |xmin, xmax| {
            open(&tamper(&shapes_file(annotation, &shapes, Default::default()), |footer, _| {
                let details = footer.row_groups[0].columns[1].meta_data.as_mut().unwrap();
                let bounds = details.geospatial_statistics.as_mut().unwrap().bbox.as_mut().unwrap();
                bounds.xmin = xmin;
                bounds.xmax = xmax;
            }))
        };
        let wrapped = with_x(175.0, -175.0);
        assert_verifies(&wrapped);
        assert_eq!(meeting(&wrapped, [-176.0, 0.0, -170.0, 5.0]), [1]);
        assert_eq!(meeting(&wrapped, [170.0, 0.0, -170.0, 5.0]), [0, 1]);
        let gap = wrapped.scan().filter(col("g").box_intersects(-170.0, 0.0, 170.0, 5.0));
        assert_eq!(gap.reader().unwrap().plan().unwrap().access_plan().count(), 0);

        assert_eq!(meeting(&with_x(f64::NAN, 0.0), [170.0, 0.0, 180.0, 5.0]), [0]);
        let faults = marquetry_jobs::inspect::verify(&with_x(0.0, 175.0), |_| {});
        assert!(faults[0].to_string().contains("leaves out the vertex at -175 1"), "{faults:?}");
    }
}

#[test]
fn a_geography_is_found_anywhere_along_its_edges() {
    let unit = |[x, y]: Vertex| {
        let [x, y] = [x, y].map(f64::to_radians);
        [y.cos() * x.cos(), y.cos() * x.sin(), y.sin()]
    };
    let rng = &mut Rng::with_seed(1);
    let mut anywhere = || [rng.f64() * 360.0 - 180.0, rng.f64() * 180.0 - 90.0];
    let edges = Vec::from_iter((0..200).map(|_| [anywhere(), anywhere()]));
    let shapes = Vec::from_iter(edges.iter().map(|edge| Some(line(edge))));
    let annotated = open(&shapes_file("(GEOGRAPHY)", &shapes, Default::default()));
    assert_eq!(all_statistics(&annotated, "g")[0].bounding_box(), None);
    let declared = open(&shapes_file("", &shapes, geo_key(r#""edges": "spherical""#)));
    let mut found = 0;
    for (id, edge) in edges.into_iter().enumerate() {
        // A point of the chord, seen from the centre.
        let [from, to] = edge.map(unit);
        let share = rng.f64();
        let [x, y, z] = [0, 1, 2].map(|axis| from[axis] * share + to[axis] * (1.0 - share));
        let [x, y] = [y.atan2(x), z.atan2(x.hypot(y))].map(f64::to_degrees);
        let passed = meeting(&annotated, [x, y, x, y]);
        assert!(passed.contains(&(id as i64)), "{edge:?} {x} {y}");
        assert_eq!(meeting(&declared, [x, y, x, y]), passed);
        found += passed.len();
    }
    assert!(found < 200 * 200 / 4, "{found}");
}

#[test]
fn a_geography_may_hold_a_pole_or_cross_the_antimeridian() {
    let cap = polygon(&[[0.0, 80.0], [120.0, 80.0], [-120.0, 80.0], [0.0, 80.0]]);
    let across = line(&[[170.0, 0.0], [-170.0, 0.0]]);
    // It rises to atan(tan 45° / cos 45°) = 54.736°.
    let bulge = line(&[[0.0, 45.0], [90.0, 45.0]]);
    let shapes = [cap, across, bulge, point([180.0, -20.0])].map(Some);
    let file = open(&shapes_file("(GEOGRAPHY)", &shapes, Default::default()));
    assert_eq!(meeting(&file, [10.0, 89.0, 11.0, 89.5]), [0]);
    assert_eq!(meeting(&file, [175.0, -1.0, 176.0, 1.0]), [1]);
    assert_eq!(meeting(&file, [-169.0, -1.0, 169.0, 1.0]), [0; 0]);
    assert_eq!(meeting(&file, [44.0, 54.73, 46.0, 60.0]), [2]);
    assert_eq!(meeting(&file, [44.0, 54.74, 46.0, 60.0]), [0; 0]);
    assert_eq!(meeting(&file, [-180.0, -21.0, -179.0, -19.0]), [3]);
    assert_eq!(ids(file.scan().filter(!col("g").box_intersects(-1.0, 0.0, 1.0, 50.0))), [0, 1, 3]);
}

#[test]
fn a_geography_in_parts_is_found_at_each_and_a_pole_at_any_longitude() {
    let pair = |one, other| [counted(4, 2), point(one), point(other)].concat();
    let westwards = pair([-178.0, 10.0], [177.0, 10.0]);
    let shapes = [pair([177.0, 0.0], [-178.0, 0.0]), westwards, point([0.0, 90.0])].map(Some);
    let file = open(&shapes_file("", &shapes, geo_key(r#""edges": "spherical""#)));
    for x in [177.0, -178.0] {
        assert_eq!(meeting(&file, [x, 0.0, x, 0.0]), [0]);
        assert_eq!(meeting(&file, [x, 10.0, x, 10.0]), [1]);
    }
    assert_eq!(meeting(&file, [-177.0, -20.0, 176.0, 20.0]), [0; 0]);
    assert_eq!(meeting(&file, [100.0, 80.0, 101.0, 90.0]), [2]);
}

#[test]
fn edges_follow_their_own_columns_surface() {
    // On a sphere it rises to 54.736°, and on the Earth's ellipsoid to 54.76°.
    let bulge = [Some(line(&[[0.0, 45.0], [90.0, 45.0]]))];
    let reaches = |annotation, options, y| {
        let file = open(&shapes_file(annotation, &bulge, options));
        !meeting(&file, [44.0, y, 46.0, 60.0]).is_empty()
    };
    assert!(reaches(r#"(GEOGRAPHY("OGC:CRS84", KARNEY))"#, Default::default(), 54.75));
    let key = r#"{"columns": {"a": {"encoding": "WKB", "edges": "spherical"}}}"#;
    let about_another = WriteOptions::default().key_value(KeyValue::new("geo", Some(key.into())));
    assert!(!reaches("", about_another, 50.0));
}

#[test]
fn a_columns_statistics_join_those_of_its_chunks() {
    let point_z =
        |x: f64, z: f64| [header(1001), [x, -x, z].map(f64::to_le_bytes).concat()].concat();
    let shapes =
        [Some(point_z(1.0, 9.0)), None, Some([counted(1004, 1), point_z(3.0, 7.0)].concat())];
    let bytes = shapes_file("(GEOMETRY)", &shapes, WriteOptions::default().row_group_rows(1));
    let of_column = |bytes: &Bytes| {
        let file = open(bytes);
        GeometryStatistics::of_column(file.metadata(), file.schema().column("g").unwrap()).unwrap()
    };
    let whole = of_column(&bytes);
    let bounds = whole.bounding_box().unwrap();
    assert_eq!((bounds.x, bounds.y, bounds.z), ((1.0, 3.0), (-3.0, -1.0), (Some(7.0), Some(9.0))));
    assert_eq!(Vec::from_iter(whole.types().iter().map(|kind| kind.code())), [1001, 1004]);

    for group in [0, 2] {
        let box_with = |xmin, zmin| {
            let changed = tamper(&bytes, |footer, _| {
                let details = footer.row_groups[group].columns[1].meta_data.as_mut().unwrap();
                let bounds = details.geospatial_statistics.as_mut().unwrap().bbox.as_mut().unwrap();
                bounds.xmin = xmin;
                bounds.zmin = Some(zmin);
            });
            of_column(&changed).bounding_box()
        };
        assert_eq!(box_with(170.0, 0.0), None);
        assert_eq!(box_with(0.0, 100.0).unwrap().z, (None, None));
    }
}

#[test]
fn longitudes_out_of_range_lose_no_row() {
    // The first is at -60, and the second at -170.
    let wild = line(&[[1e20, 0.0], [175.0, 0.0]]);
    let shapes = [point([300.0, 0.0]), point([190.0, 0.0]), wild].map(Some);
    let file = open(&shapes_file("(GEOGRAPHY)", &shapes, Default::default()));
    assert_eq!(meeting(&file, [170.0, -1.0, -100.0, 1.0]), [1, 2]);
    let outside = ids(file.scan().filter(!col("g").box_intersects(170.0, -1.0, -100.0, 1.0)));
    assert!(outside.contains(&0) && !outside.contains(&2), "{outside:?}");
}

#[test]
fn a_declared_orientation_lets_a_ring_hold_its_larger_side() {
    let square = [[0.0, 0.0], [10.0, 0.0], [10.0, 10.0], [0.0, 10.0], [0.0, 0.0]];
    let backwards = Vec::from_iter(square.into_iter().rev());
    let with_hole = [&counted(3, 2), &line(&square)[5..], &line(&backwards)[5..]].concat();
    let shapes = [polygon(&square), polygon(&backwards), with_hole].map(Some);
    let far_away = |key| meeting(&open(&shapes_file("", &shapes, geo_key(key))), [50.0; 4]);
    assert_eq!(far_away(r#""edges": "spherical", "orientation": "counterclockwise""#), [1]);
    assert!(far_away(r#""edges": "spherical""#).is_empty());
}

#[test]
fn a_covering_prunes_pages() {
    let sides = ["xmin", "ymin", "xmax", "ymax"];
    let paths = sides.map(|side| format!(r#""{side}": ["b", "{side}"]"#)).join(", ");
    let options = geo_key(&format!(r#""covering": {{"bbox": {{{paths}}}}}"#));
    // No float holds a tenth, and this covering is rounded to the nearest.
    let xs = Vec::from_iter((0..1000).map(|id| f64::from(id) + 0.1));
    let shapes = Vec::from_iter(xs.iter().map(|&x| point([x, x])));
    let floats = Column::from(Vec::from_iter(xs.iter().map(|&x| x as f32)));
    let table = batch([
        ("id", integers(0..1000)),
        ("g", Column::from_values(shapes.iter().map(Vec::as_slice)).unwrap()),
        ("b", Column::from_structs(sides.map(|side| (side, floats.clone())), None).unwrap()),
    ]);
    let file = open(&write(&table, options.all_columns(|all| all.page_rows(10))));
    let rows_read = |predicate| {
        file.scan().filter(predicate).reader().unwrap().plan().unwrap().access_plan().count()
    };
    for id in [0, 9, 10, 19, 20, 259, 260, 999] {
        let x = xs[id];
        assert_eq!(meeting(&file, [x, x, x, x]), [id as i64]);
        assert_eq!(rows_read(col("g").box_intersects(x, x, x, x)), 10);
    }
    assert_eq!(rows_read(col("g").box_intersects(xs[5], 0.0, xs[5], 1e9)), 10);
    assert_eq!(meeting(&file, [999.0, 0.0, 1.0, 1e9]), [0, 999]);
    assert_eq!(rows_read(col("g").box_intersects(999.0, 0.0, 1.0, 1e9)), 20);
    assert_eq!(ids(file.scan().filter(!col("g").box_intersects(1.0, 0.0, 1e9, 1e9))), [0]);
}

#[test]
fn a_value_that_is_not_wkb_costs_its_chunk_the_statistics_and_fails_a_filter_by_its_row() {
    let mut shapes = vec![Some(point([1.0, 2.0])); 200];
    shapes[120] = None;
    shapes[137] = Some(b"POINT (1 2)".to_vec());
    let options = WriteOptions::default().row_group_rows(100);
    let file = open(&shapes_file("(GEOMETRY)", &shapes, options));
    assert_verifies(&file);
    let statistics = all_statistics(&file, "g");
    assert_eq!(statistics[0].types()[0].code(), 1);
    assert_eq!(statistics[1], GeometryStatistics::default());
    let leaf = file.schema().column("g").unwrap();
    assert_eq!(GeometryStatistics::of_column(file.metadata(), leaf).unwrap(), statistics[1]);

    let scan = file.scan().filter(col("g").box_intersects(0.0, 0.0, 5.0, 5.0)).batch_size(16);
    assert_fails(try_rows(scan.clone()), ErrorKind::Corrupt, "row 137: malformed WKB at byte 1");
    assert_eq!(ids(scan.take(0..130)).len(), 129);
}

#[test]
fn a_box_that_is_none_is_refused() {
    let file = open(&shapes_file("(GEOMETRY)", &[None], Default::default()));
    for (text, words) in [
        ("BOX_INTERSECTS(g, 0, 5, 1, 4)", "is not xmin, ymin, xmax, ymax"),
        ("BOX_INTERSECTS(g, NaN, 0, 1, 4)", "is not xmin, ymin, xmax, ymax"),
        ("BOX_INTERSECTS(id, 0, 0, 1, 1)", "and not geometries"),
        ("BOX_INTERSECTS(g, 0, 0, 1)", "expected a comma, and then ymax"),
        ("BOX_INTERSECTS(g, 0, 'a', 1, 1)", "expected a number for ymin"),
        ("box_intersects = 1", "box_intersects"),
    ] {
        let outcome = text.parse::<Predicate>().and_then(|it| try_rows(file.scan().filter(it)));
        assert_fails(outcome, ErrorKind::Misuse, words);
    }
}

/// It is a rewrite of the file whose values `tests/write_duckdb.py` spells out.
#[test]
fn files_of_earlier_releases_hold_their_values() {
    let file = ParquetFile::open("testdata/released/types/places.0.1.0-r2.parquet").unwrap();
    let near_rotterdam = col("shape").box_intersects(4.0, 51.0, 5.0, 52.0);
    let batch = file.scan().filter(near_rotterdam).batches().unwrap().next().unwrap().unwrap();
    let shapes = batch.column("shape").unwrap().iter::<&[u8]>().unwrap().flatten();
    let texts = Vec::from_iter(shapes.map(|wkb| Geometry::parse(wkb).unwrap().to_string()));
    assert_eq!(texts, ["LINESTRING (4.9 52.37, 4.48 51.92, 4.4 51.22)"]);
    assert!(all_statistics(&file, "shape")[0].bounding_box().is_some());
    assert_verifies(&file);
}
