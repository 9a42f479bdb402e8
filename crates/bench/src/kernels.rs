//! Each decoder on 65,536 values, beside a copy of its output and beside `ematix-parquet-codec`.

use std::hint::black_box;
use std::time::Duration;

use ematix_parquet_codec as ematix;
use marquetry::encoding::{
    alp, byte_stream_split, delta_binary_packed, delta_byte_array, delta_length_byte_array,
    hybrid_rle, plain,
};
use marquetry::types::{Bitmap, Bytes, Views};
use marquetry::write::{FileWriter, WriteOptions};
use marquetry::{Batch, Column, ParquetFile};

use crate::race::{Race, Result};

const LEN: usize = 1 << 16;

fn encoded(encode: impl FnOnce(&mut Vec<u8>) -> marquetry::Result<()>) -> Result<Bytes> {
    let mut bytes = Vec::new();
    encode(&mut bytes)?;
    Ok(bytes.into())
}

fn beside_copy(
    case: &str,
    width: usize,
    ours: &mut dyn FnMut() -> marquetry::Result<()>,
    rival: Option<&mut dyn FnMut() -> Result>,
) -> Result {
    let (from, mut to) = (vec![1u8; LEN * width], vec![0; LEN * width]);
    let copy = || {
        black_box(&mut to).copy_from_slice(&from);
        Ok(())
    };
    let mut race = Race::new()
        .lasting(Duration::from_millis(30))
        .with("marquetry", || Ok(ours()?))
        .with("memcpy", copy);
    if let Some(rival) = rival {
        race = race.with("ematix", rival);
    }
    race.run("kernel", case)
}

pub fn run() -> Result {
    let rng = &mut fastrand::Rng::with_seed(1);
    let (mut keys, mut words, mut doubles, mut bytes, mut theirs) =
        (vec![0u32; LEN], vec![0u64; LEN], vec![0f64; LEN], vec![0u8; LEN * 8], Vec::new());
    for width in 1..=32 {
        let values = Vec::from_iter(
            (0..LEN).map(|index| (rng.u32(..) >> (32 - width)) & !1 | index as u32 & 1),
        );
        let data = encoded(|out| hybrid_rle::encode(&values, width, out))?;
        let packed = &data[data.len() - LEN / 8 * width..];
        let mut rival = || {
            theirs.clear();
            Ok(ematix::bitpack::unpack_indices_into(packed, LEN, width as u8, &mut theirs)?)
        };
        beside_copy(
            &format!("unpack {width} bits"),
            4,
            &mut || hybrid_rle::Decoder::new(data.clone(), width)?.read(&mut keys),
            Some(&mut rival),
        )?;
    }
    for width in [4, 20, 60] {
        let mut data = Vec::new();
        delta_binary_packed::encode(
            &Vec::from_iter((0..LEN).map(|_| rng.u64(..1 << (width - 1)))),
            &mut data,
        );
        let data = Bytes::from(data);
        let mut rival =
            || Ok(ematix::delta::decode_delta_i64(&data).map(|values| drop(black_box(values)))?);
        beside_copy(
            &format!("delta, {width} bits"),
            8,
            &mut || delta_binary_packed::Decoder::new(data.clone())?.read(&mut words),
            Some(&mut rival),
        )?;
    }
    let prices = Vec::from_iter((0..LEN).map(|_| f64::from(rng.u32(..99_999)) / 100.0));
    let data = encoded(|out| {
        byte_stream_split::encode(
            &Vec::from_iter(prices.iter().flat_map(|price| price.to_le_bytes())),
            8,
            out,
        )
    })?;
    let mut rival = || {
        Ok(ematix::byte_stream_split::decode_byte_stream_split_f64(&data, LEN)
            .map(|values| drop(black_box(values)))?)
    };
    beside_copy(
        "byte stream split",
        8,
        &mut || byte_stream_split::Decoder::new(data.clone(), 8)?.read(&mut bytes),
        Some(&mut rival),
    )?;
    let data = encoded(|out| alp::encode(&prices, out))?;
    beside_copy("ALP", 8, &mut || alp::Decoder::new(data.clone())?.read(&mut doubles), None)?;

    let strings = Views::copy_of(
        (0..LEN).map(|index| format!("key/{index}/{}", "x".repeat(rng.usize(..12)))),
    )?;
    let (mut plain, mut lengths, mut prefixes) = (Vec::new(), Vec::new(), Vec::new());
    plain::encode(&strings, &mut plain);
    delta_length_byte_array::encode(&strings, &mut lengths);
    delta_byte_array::encode(strings.iter(), &mut prefixes);
    let [plain, lengths, prefixes] = [plain, lengths, prefixes].map(Bytes::from);
    beside_copy(
        "plain strings",
        16,
        &mut || plain::Decoder::new(plain.clone()).read(LEN).map(drop),
        None,
    )?;
    let mut rival = || Ok(ematix::delta::decode_delta_length_byte_array(&lengths).map(drop)?);
    beside_copy(
        "delta-length strings",
        16,
        &mut || delta_length_byte_array::Decoder::new(lengths.clone())?.read(LEN).map(drop),
        Some(&mut rival),
    )?;
    let mut rival = || Ok(ematix::delta::decode_delta_byte_array(&prefixes).map(drop)?);
    beside_copy(
        "delta strings",
        16,
        &mut || delta_byte_array::Decoder::new(prefixes.clone())?.read(LEN).map(drop),
        Some(&mut rival),
    )?;

    for percent in [0, 1, 10, 50, 90, 99] {
        let column = Column::from_options(
            (0..LEN).map(|_| (rng.u8(..100) >= percent).then(|| rng.i64(0..1000))),
        )?;
        let batch = Batch::from_columns([("x", column.clone())])?;
        let options =
            WriteOptions::default().compression(marquetry::compression::Compression::Uncompressed);
        let mut writer = FileWriter::new(
            Vec::new(),
            &marquetry::schema::Schema::new(batch.fields().to_vec())?,
            options,
        )?;
        writer.write(&batch)?;
        let file = ParquetFile::new(Bytes::from(writer.finish_into_sink()?.1))?;
        beside_copy(
            &format!("dictionary scan, {percent}% null"),
            8,
            &mut || file.scan().threads(1).batches()?.try_for_each(|batch| batch.map(drop)),
            None,
        )?;
        let mask: Bitmap = (0..LEN).map(|_| rng.u8(..100) < percent).collect();
        beside_copy(
            &format!("filter, {percent}% kept"),
            8,
            &mut || column.filter(&mask).map(drop),
            None,
        )?;
    }
    Ok(())
}
