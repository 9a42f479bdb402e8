//! Holds the slice cursor against the `thrift` crate.

use fastrand::Rng;
use marquetry_format::*;
use thrift::protocol::{
    TCompactInputProtocol, TCompactOutputProtocol, TFieldIdentifier, TInputProtocol,
    TListIdentifier, TMapIdentifier, TOutputProtocol, TSetIdentifier, TStructIdentifier, TType,
};

const TYPES: [TType; 11] = {
    use TType::*;
    [Bool, I08, I16, I32, I64, Double, String, List, Set, Map, Struct]
};

fn any_type(rng: &mut Rng, depth: usize) -> TType {
    TYPES[rng.usize(..if depth == 0 { 7 } else { TYPES.len() })]
}

fn any_i64(rng: &mut Rng) -> i64 {
    rng.i64(..) >> rng.u32(..64)
}

fn any_bytes(rng: &mut Rng) -> Vec<u8> {
    (0..rng.usize(..20)).map(|_| rng.u8(..)).collect()
}

fn begin_field(out: &mut dyn TOutputProtocol, field_type: TType, id: i16) -> thrift::Result<()> {
    out.write_field_begin(&TFieldIdentifier { name: None, field_type, id: Some(id) })
}

fn write_any(
    out: &mut dyn TOutputProtocol,
    rng: &mut Rng,
    kind: TType,
    depth: usize,
) -> thrift::Result<()> {
    let depth = depth.saturating_sub(1);
    let (item, other, len) = (any_type(rng, depth), any_type(rng, depth), rng.i32(0..18));
    match kind {
        TType::Bool => return out.write_bool(rng.bool()),
        TType::I08 => return out.write_i8(rng.i8(..)),
        TType::I16 => return out.write_i16(rng.i16(..)),
        TType::I32 => return out.write_i32(rng.i32(..)),
        TType::I64 => return out.write_i64(any_i64(rng)),
        TType::Double => return out.write_double(rng.f64()),
        TType::String => return out.write_bytes(&any_bytes(rng)),
        TType::List => out.write_list_begin(&TListIdentifier::new(item, len))?,
        TType::Set => out.write_set_begin(&TSetIdentifier::new(item, len))?,
        TType::Map => out.write_map_begin(&TMapIdentifier::new(item, other, len))?,
        _ => {
            out.write_struct_begin(&TStructIdentifier::new(""))?;
            begin_field(out, item, rng.i16(-16384..16384))?;
            write_any(out, rng, item, depth)?;
            out.write_field_stop()?;
            return out.write_struct_end();
        }
    }
    for _ in 0..len {
        write_any(out, rng, item, depth)?;
        if kind == TType::Map {
            write_any(out, rng, other, depth)?;
        }
    }
    Ok(())
}

#[test]
fn known_fields_are_found_among_unknown_ones() -> thrift::Result<()> {
    for seed in 0..500 {
        let rng = &mut Rng::with_seed(seed);
        let expected = Statistics {
            null_count: Some(any_i64(rng)),
            min_value: Some(any_bytes(rng)),
            is_max_value_exact: Some(rng.bool()),
            ..Default::default()
        };
        let mut bytes = Vec::new();
        let out = &mut TCompactOutputProtocol::new(&mut bytes);
        out.write_struct_begin(&TStructIdentifier::new(""))?;
        for (id, kind) in [(3, TType::I64), (6, TType::String), (7, TType::Bool)] {
            let unknown = any_type(rng, 3);
            begin_field(out, unknown, if rng.bool() { rng.i16(10..30) } else { -16384 })?;
            write_any(out, rng, unknown, 3)?;
            begin_field(out, kind, id)?;
            match id {
                3 => out.write_i64(expected.null_count.unwrap())?,
                6 => out.write_bytes(expected.min_value.as_ref().unwrap())?,
                _ => out.write_bool(expected.is_max_value_exact.unwrap())?,
            }
        }
        out.write_field_stop()?;
        assert_eq!(decode(&bytes), Ok((expected, bytes.len())), "seed {seed}");
        let cut = rng.usize(..bytes.len());
        assert!(decode::<Statistics>(&bytes[..cut]).unwrap_err().is_truncated(), "seed {seed}");
    }
    Ok(())
}

fn any_footer(rng: &mut Rng) -> FileMetaData {
    let chunk = |rng: &mut Rng| ColumnChunk {
        meta_data: Some(ColumnMetaData {
            encodings: (0..rng.usize(..20)).map(|_| Encoding(rng.i32(..))).collect(),
            path_in_schema: vec!["é".repeat(rng.usize(..100))],
            num_values: any_i64(rng),
            geospatial_statistics: rng.bool().then(|| GeospatialStatistics {
                bbox: Some(BoundingBox { xmin: rng.f64(), zmax: Some(-0.5), ..Default::default() }),
                geospatial_types: None,
            }),
            ..Default::default()
        }),
        column_index_length: rng.bool().then(|| rng.i32(..)),
        ..Default::default()
    };
    let group = |rng: &mut Rng| RowGroup {
        columns: (0..rng.usize(..20)).map(|_| chunk(rng)).collect(),
        ordinal: Some(rng.i16(..)),
        ..Default::default()
    };
    let integer = LogicalType::Integer(IntType { bit_width: rng.i8(..), is_signed: rng.bool() });
    let types = [integer, LogicalType::Unrecognized(rng.i16(20..), Box::default())];
    FileMetaData {
        schema: types.map(|t| SchemaElement { logical_type: Some(t), ..Default::default() }).into(),
        row_groups: (0..rng.usize(..4)).map(|_| group(rng)).collect(),
        created_by: Some(any_bytes(rng)),
        ..Default::default()
    }
}

#[test]
fn the_cursor_reads_what_thrift_writes() {
    for seed in 0..200 {
        let footer = any_footer(&mut Rng::with_seed(seed));
        let mut bytes = Vec::new();
        encode(&footer, &mut bytes).unwrap();
        let (outline, _) = decode::<FileMetaData<Span>>(&bytes).unwrap();
        let spans = outline.row_groups.iter().flat_map(|group| &group.columns);
        let lazy = spans.map(|span| decode::<ColumnChunk>(&bytes[span.range()]).unwrap().0);
        assert!(lazy.eq(footer.row_groups.iter().flat_map(|group| group.columns.clone())));
        assert_eq!(decode(&bytes), Ok((footer, bytes.len())), "seed {seed}");
    }
}

#[test]
fn the_cursor_skips_as_far_as_thrift_does() {
    for seed in 0..500 {
        let mut bytes = Vec::new();
        let out = &mut TCompactOutputProtocol::new(&mut bytes);
        write_any(out, &mut Rng::with_seed(seed), TType::Struct, 3).unwrap();
        bytes.extend([0xff; 9]);
        let mut rest = bytes.as_slice();
        TCompactInputProtocol::new(&mut rest).skip(TType::Struct).unwrap();
        assert_eq!(decode::<Span>(&bytes).unwrap().1, bytes.len() - rest.len(), "seed {seed}");
    }
}

#[test]
fn hostile_input_is_refused() {
    let deep = decode::<Empty>(&[0x1c; 100_000]).unwrap_err();
    assert_eq!(deep.to_string(), "Thrift data is nested too deeply");
    let billions_of_pages = [0x19, 0xfc, 0xff, 0xff, 0xff, 0xff, 0x07];
    assert!(decode::<OffsetIndex>(&billions_of_pages).unwrap_err().is_truncated());
    let missing = decode::<KeyValue>(&[0]).unwrap_err();
    assert_eq!(missing.to_string(), "the required field KeyValue.key is missing");
}

#[test]
fn a_union_member_of_the_wrong_type_is_not_written_back_as_real() {
    use marquetry_format::{ColumnOrder, decode, encode};
    // Member 1 as an i32, where a struct belongs.
    let (order, mut bytes) = (decode::<ColumnOrder>(&[0x15, 2, 0]).unwrap().0, Vec::new());
    encode(&order, &mut bytes).unwrap();
    assert_eq!(bytes, [0]);
}
