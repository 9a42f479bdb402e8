//! Tests of the encodings: seeded round trips, and bytes worked out from the specification.

use fastrand::Rng;

use super::*;
use crate::base::kernel::low_bits;
use crate::base::types::{Bitmap, Views};

fn seeded() -> impl Iterator<Item = Rng> {
    (0..300).map(Rng::with_seed)
}

/// Generates values in runs of random lengths.
fn runs<T: Clone>(rng: &mut Rng, mut value: impl FnMut(&mut Rng) -> T) -> Vec<T> {
    let longest = rng.usize(1..80);
    (0..rng.usize(..60)).flat_map(|_| vec![value(rng); rng.usize(1..=longest)]).collect()
}

#[test]
fn hybrid_round_trips() {
    for mut rng in seeded() {
        let width = rng.usize(..=32);
        let values = runs(&mut rng, |rng| (rng.u64(..) & low_bits(width)) as u32);
        let mut bytes = Vec::new();
        hybrid_rle::encode(&values, width, &mut bytes).unwrap();
        let mut decoder = hybrid_rle::Decoder::new(bytes.into(), width).unwrap();
        let skipped = rng.usize(..=values.len());
        decoder.skip(skipped).unwrap();

        let mask: Bitmap = (skipped..values.len()).map(|_| rng.u8(..10) == 0).collect();
        let mut picked = vec![0; mask.count_ones()];
        decoder.clone().pick(&mask, &mut picked).unwrap();
        assert!(picked.into_iter().eq(mask.ones().map(|at| values[skipped + at])));
        let mut rest = vec![0u32; values.len() - skipped];
        decoder.read(&mut rest).unwrap();
        assert_eq!(rest, values[skipped..]);

        let bits: Bitmap = runs(&mut rng, Rng::bool).into_iter().collect();
        let mut bytes = Vec::new();
        let mut decoded = Bitmap::default();
        match rng.bool() {
            true => hybrid_rle::encode_bits(&bits, &mut bytes),
            false => hybrid_rle::encode_bits_with_repeats::<7>(&bits, &mut bytes),
        }
        hybrid_rle::Decoder::new(bytes.into(), 1)
            .unwrap()
            .read_bits(bits.len(), &mut decoded)
            .unwrap();
        assert_eq!(decoded, bits);
    }
}

#[test]
fn old_levels_fill_bytes_from_the_high_bit() {
    let mut levels = [0; 8];
    bit_packed::Decoder::new(vec![0b0000_0101, 0b0011_1001, 0b0111_0111].into(), 3)
        .unwrap()
        .read(&mut levels)
        .unwrap();
    assert_eq!(levels, [0, 1, 2, 3, 4, 5, 6, 7]);
}

fn delta_round_trip<T: Unsigned + std::fmt::Debug>(rng: &mut Rng) {
    let bits = low_bits(rng.usize(..=64));
    let values = runs(rng, |rng| T::truncate((rng.u64(..) & bits).wrapping_sub(bits / 2)));
    let mut bytes = Vec::new();
    delta_binary_packed::encode(&values, &mut bytes);
    bytes.extend(b"after");
    let mut decoder = delta_binary_packed::Decoder::new(bytes.into()).unwrap();
    assert_eq!(decoder.trailing_bytes().unwrap(), "after");
    let skipped = rng.usize(..=values.len());
    decoder.skip(skipped).unwrap();
    let mut rest = vec![T::default(); values.len() - skipped];
    decoder.read(&mut rest).unwrap();
    assert_eq!(rest, values[skipped..]);
    assert!(decoder.skip(1).is_err());
}

#[test]
fn deltas_round_trip() {
    for mut rng in seeded() {
        delta_round_trip::<u32>(&mut rng);
        delta_round_trip::<u64>(&mut rng);
    }
}

#[test]
fn byte_arrays_round_trip() {
    for mut rng in seeded() {
        let strings =
            runs(&mut rng, |rng| "ab".repeat(rng.usize(..40)) + &"é".repeat(rng.usize(..40)));
        let values = Views::copy_of(&strings).unwrap();
        let skipped = rng.usize(..=strings.len());
        macro_rules! check {
            ($module:ident, $input:expr, $($unwrap:ident)?) => {
                let mut bytes = Vec::new();
                $module::encode($input, &mut bytes);
                let mut decoder = $module::Decoder::new(bytes.into())$(.$unwrap())?;
                decoder.skip(skipped).unwrap();
                let rest = decoder.read(strings.len() - skipped).unwrap();
                assert!(rest.iter().eq(strings[skipped..].iter().map(String::as_bytes)));
                assert!(decoder.read(1).is_err());
            };
        }
        check!(plain, &values,);
        check!(delta_length_byte_array, &values, unwrap);
        check!(delta_byte_array, values.iter(), unwrap);
    }
}

#[test]
fn text_cut_inside_a_character_is_refused() {
    let long = [&b"a".repeat(0xa8)[..], b"b"].concat();
    // In the second case, the first byte of the next length (0xa9) would complete the character.
    for strings in [[&b"a\xc3"[..], b"\xa9"], [b"a\xc3", &long]] {
        let values = Views::copy_of(strings).unwrap();
        let mut plain = Vec::new();
        let mut delta = Vec::new();
        plain::encode(&values, &mut plain);
        delta_length_byte_array::encode(&values, &mut delta);
        assert!(
            plain::Decoder::new(plain.into()).append(2, true, &mut Default::default()).is_err()
        );
        let mut decoder = delta_length_byte_array::Decoder::new(delta.into()).unwrap();
        assert!(decoder.append(2, true, &mut Default::default()).is_err());
    }
}

#[test]
fn alp_keeps_every_bit() {
    for mut rng in seeded().take(40) {
        let values = runs(&mut rng, |rng| match rng.u8(..20) {
            0 => f64::from_bits(rng.u64(..)),
            1 => [-0.0, f64::NAN, f64::INFINITY, 9.3e18][rng.usize(..4)],
            _ => f64::from(rng.i32(-99_999..99_999)) / 100.0,
        });
        let mut bytes = Vec::new();
        alp::encode(&values, &mut bytes).unwrap();
        let mut decoded = vec![0.0; values.len()];
        alp::Decoder::<f64>::new(bytes.into()).unwrap().read(&mut decoded).unwrap();
        assert!(decoded.iter().map(|v| v.to_bits()).eq(values.iter().map(|v| v.to_bits())));
    }
}
