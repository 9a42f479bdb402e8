//! Every decoder. Three bytes choose one, a width and a count. Skipping agrees with reading.
#![no_main]

use marquetry::encoding::*;
use marquetry::types::{Bytes, Views};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let &[choice, width, count, ref data @ ..] = bytes else { return };
    let (width, count, data) =
        (usize::from(width), usize::from(count) * 9, Bytes::copy_from_slice(data));
    macro_rules! check {
        ($new:expr, $read:expr) => {
            if let (Ok(mut whole), Ok(mut skipping)) = ($new, $new) {
                let all = $read(&mut whole, count);
                let rest =
                    skipping.skip(count / 3).and_then(|()| $read(&mut skipping, count - count / 3));
                if let Ok(all) = all {
                    assert_eq!(all[count / 3..], rest.unwrap());
                }
            }
        };
    }
    macro_rules! numbers {
        ($decoder:ty, $zero:expr, $bits:expr) => {
            |decoder: &mut $decoder, count| {
                let mut out = vec![$zero; count];
                decoder.read(&mut out).map(|()| Vec::from_iter(out.into_iter().map($bits)))
            }
        };
    }
    macro_rules! strings {
        ($decoder:ty) => {
            |decoder: &mut $decoder, count| {
                decoder
                    .read(count)
                    .map(|views: Views| Vec::from_iter(views.iter().map(<[u8]>::to_vec)))
            }
        };
    }
    match choice % 11 {
        0 => check!(
            hybrid_rle::Decoder::new(data.clone(), width),
            numbers!(hybrid_rle::Decoder, 0u32, u64::from)
        ),
        1 => check!(
            hybrid_rle::Decoder::new(data.clone(), width),
            numbers!(hybrid_rle::Decoder, 0u8, u64::from)
        ),
        2 => check!(
            delta_binary_packed::Decoder::new(data.clone()),
            numbers!(delta_binary_packed::Decoder, 0u32, u64::from)
        ),
        3 => check!(
            delta_binary_packed::Decoder::new(data.clone()),
            numbers!(delta_binary_packed::Decoder, 0u64, u128::from)
        ),
        4 => {
            check!(alp::Decoder::new(data.clone()), numbers!(alp::Decoder<f32>, 0.0, f32::to_bits))
        }
        5 => {
            check!(alp::Decoder::new(data.clone()), numbers!(alp::Decoder<f64>, 0.0, f64::to_bits))
        }
        6 => check!(Ok::<_, ()>(plain::Decoder::new(data.clone())), strings!(plain::Decoder)),
        7 => check!(
            delta_length_byte_array::Decoder::new(data.clone()),
            strings!(delta_length_byte_array::Decoder)
        ),
        8 => check!(
            delta_byte_array::Decoder::new(data.clone()),
            strings!(delta_byte_array::Decoder)
        ),
        9 => {
            _ = bit_packed::Decoder::new(data, width)
                .and_then(|mut decoder| decoder.read(&mut vec![0; count]))
        }
        _ => {
            _ = byte_stream_split::Decoder::new(data, width)
                .and_then(|mut decoder| decoder.read(&mut vec![0; count * width]))
        }
    }
});
