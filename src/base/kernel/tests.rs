//! Compares each kernel with its scalar version, on every instruction set that this machine has.

use fastrand::Rng;

use super::*;

fn for_each_case(check: impl Fn(Isa, &mut Rng)) {
    for (_, isa) in Isa::available() {
        (0..600).for_each(|seed| check(isa, &mut Rng::with_seed(seed)));
    }
}

fn bytes(rng: &mut Rng, len: usize) -> Vec<u8> {
    (0..len).map(|_| rng.u8(..)).collect()
}

fn mask(rng: &mut Rng, len: usize) -> Vec<u64> {
    let density = rng.f32() * 1.2 - 0.1;
    let mut words = vec![0; len.div_ceil(64)];
    (0..len).filter(|_| rng.f32() < density).for_each(|bit| words[bit / 64] |= 1 << (bit % 64));
    words
}

fn check_integers<T: Lane + std::fmt::Debug>(isa: Isa, rng: &mut Rng) {
    let width = rng.usize(..=size_of::<T>() * 8);
    let count = rng.usize(..300);
    let values: Vec<T> = (0..count).map(|_| T::truncate(rng.u64(..) & low_bits(width))).collect();
    let size = (count * width).div_ceil(8);
    let mut packed = vec![0; size + 16];
    let mut expected = vec![0; size + 16];
    dispatch!(isa, k => k.pack(&values, width, &mut packed));
    Scalar.pack(&values, width, &mut expected);
    assert_eq!(packed[..size], expected[..size], "{isa:?}, width {width}");

    let skipped = rng.usize(..=count);
    let mut unpacked = vec![T::default(); count - skipped + rng.usize(..20)];
    dispatch!(isa, k => k.unpack(&packed[..size], skipped * width, width, count - skipped, &mut unpacked));
    assert_eq!(unpacked[..count - skipped], values[skipped..], "{isa:?}, width {width}");

    let least = T::truncate(rng.u64(..));
    let last = T::truncate(rng.u64(..));
    let mut sums = values.clone();
    let mut expected = values;
    let total = dispatch!(isa, k => k.prefix_sum(&mut sums, least, last));
    assert_eq!((total, sums), (Scalar.prefix_sum(&mut expected, least, last), expected));
}

#[test]
fn packing_and_prefix_sums() {
    for_each_case(check_integers::<u8>);
    for_each_case(check_integers::<u32>);
    for_each_case(check_integers::<u64>);
}

#[test]
fn packing_matches_the_specification() {
    let mut packed = [0; 19];
    Scalar.pack(&[0u8, 1, 2, 3, 4, 5, 6, 7], 3, &mut packed);
    assert_eq!(packed[..3], [0b1000_1000, 0b1100_0110, 0b1111_1010]);
}

#[test]
fn bit_extraction_and_tests() {
    for_each_case(|isa, rng| {
        let word = rng.u64(..);
        let mask = mask(rng, 64)[0];
        let both = dispatch!(isa, k => (k.pext(word, mask), k.pdep(word, mask)));
        assert_eq!(both, (Scalar.pext(word, mask), Scalar.pdep(word, mask)));

        let len = rng.usize(..300);
        let values = bytes(rng, len);
        let mut bits = [0; 5];
        let mut expected = [0; 5];
        dispatch!(isa, k => k.test(&values, |value| value > 99, &mut bits));
        Scalar.test(&values, |value| value > 99, &mut expected);
        assert_eq!(bits, expected);

        let keys: [u32; 65] = std::array::from_fn(|_| rng.u32(..3));
        assert_eq!(dispatch!(isa, k => k.equal_to_next(&keys)), Scalar.equal_to_next(&keys));
    });
}

#[test]
fn compress_and_expand() {
    for_each_case(|isa, rng| {
        let width = [1, 2, 4, 7, 8, 16][rng.usize(..6)];
        let len = rng.usize(..400);
        let values = bytes(rng, len * width);
        let mask = mask(rng, len);
        let size = mask.iter().map(|word| word.count_ones() as usize).sum::<usize>() * width;
        let mut dense = vec![0; size + rng.usize(..100)];
        let mut expected = vec![0; size];
        dispatch!(isa, k => k.compress(&values, width, &mask, &mut dense));
        Scalar.compress(&values, width, &mask, &mut expected);
        assert_eq!(dense[..size], expected, "{isa:?}, width {width}");

        let mut slots = values.clone();
        let mut expected = values;
        dispatch!(isa, k => k.expand(&dense[..size], width, &mask, &mut slots));
        Scalar.expand(&dense, width, &mask, &mut expected);
        assert_eq!(slots, expected, "{isa:?}, width {width}");
    });
}

#[test]
fn byte_streams() {
    for_each_case(|isa, rng| {
        let width = rng.usize(1..10);
        let len = rng.usize(..300);
        let values = bytes(rng, len * width);
        let mut streams = vec![0; values.len()];
        let mut expected = vec![0; values.len()];
        dispatch!(isa, k => k.split_streams(&values, width, len, &mut streams));
        Scalar.split_streams(&values, width, len, &mut expected);
        assert_eq!(streams, expected);
        dispatch!(isa, k => k.join_streams(&expected, len, width, &mut streams));
        assert_eq!(streams, values);
    });
}

#[test]
fn prefixed_values() {
    for_each_case(|isa, rng| {
        let longest = [5, 60, 200][rng.usize(..3)];
        let previous = rng.usize(..longest);
        let mut value = bytes(rng, previous);
        let mut expected = value.clone();
        let from = rng.usize(..100);
        let mut suffixes = bytes(rng, from);
        let mut prefixes = Vec::new();
        let mut lengths = Vec::new();
        for _ in 0..rng.usize(..50) {
            value.truncate(rng.usize(..=value.len()));
            prefixes.push(value.len() as u32);
            let len = rng.usize(..longest);
            let suffix = bytes(rng, len);
            value.extend(&suffix);
            suffixes.extend(suffix);
            lengths.push(value.len() as u32);
            expected.extend(&value);
        }
        let mut out = expected[..previous].to_vec();
        out.resize(expected.len() + 64, 0);
        let values = Prefixed {
            prefixes: &prefixes,
            lengths: &lengths,
            suffixes: &suffixes,
            from,
            previous,
        };
        dispatch!(isa, k => k.join_prefixed(values, &mut out));
        assert_eq!(out[..expected.len()], expected, "{isa:?}");
    });
}

#[test]
fn short_strings() {
    for_each_case(|isa, rng| {
        let mut text = |most: usize| Vec::from_iter((0..rng.usize(1..most)).map(|_| rng.u8(..3)));
        let [string, literal] = [text(200), text(8)];
        let len = rng.usize(..=string.len());
        let probe = Probe::of(&literal).unwrap();
        let found = dispatch!(isa, k => k.has_probe(&string, len, probe));
        assert_eq!(found, Scalar.has_probe(&string, len, probe), "{isa:?}");
        let is_there = string[..len].windows(literal.len()).any(|window| window == literal);
        assert!(found == is_there || found && !probe.is_exact());

        let mut other = string.clone();
        let changed = rng.usize(..other.len());
        other[changed] ^= 0x80;
        assert_eq!(dispatch!(isa, k => k.is_ascii(&other[..len])), changed >= len);
        assert_eq!(dispatch!(isa, k => k.start_alike(&string, &other, len)), changed >= len);
    });
}

#[test]
fn gathering() {
    for_each_case(|isa, rng| {
        let width = [1, 2, 4, 7, 8, 16][rng.usize(..6)];
        let most = [8, 40, 300][rng.usize(..3)];
        let entries = rng.usize(1..most);
        let values = bytes(rng, entries * width);
        let keys: Vec<u32> = (0..rng.usize(..40))
            .flat_map(|_| vec![rng.u32(..entries as u32); [1, 1, 90][rng.usize(..3)]])
            .collect();
        let mut out = vec![0; keys.len() * width];
        let mut expected = vec![0; keys.len() * width];
        dispatch!(isa, k => k.gather(&values, width, &keys, &mut out));
        Scalar.gather(&values, width, &keys, &mut expected);
        assert_eq!(out, expected, "{isa:?}, width {width}");
    });
}
