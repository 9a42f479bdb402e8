//! Holds the decoder to the output and the refusals of `snap`, on every instruction set.

use fastrand::Rng;

use super::*;

/// Decodes into a buffer of stale bytes, which must not show in the output.
fn ours(isa: Isa, block: &[u8], wanted: usize) -> Option<Vec<u8>> {
    let (size, input) = split_header(block).ok().filter(|&(size, _)| size < 1 << 20)?;
    let mut buffer = vec![0xee; size + SCRATCH];
    let len = Decoder { input, size, written: 0 }.run(isa, &mut buffer, wanted).ok()?;
    Some(buffer[..len].to_vec())
}

fn theirs(block: &[u8]) -> Option<Vec<u8>> {
    snap::raw::decompress_len(block).ok().filter(|&size| size < 1 << 20)?;
    snap::raw::Decoder::new().decompress_vec(block).ok()
}

/// Makes a valid block from random elements of every kind, even kinds that no compressor emits.
fn random_block(rng: &mut Rng) -> Vec<u8> {
    let longest = [4, 16, 64, 300][rng.usize(..4)];
    let furthest = [3, 40, 3000, 70_000][rng.usize(..4)];
    let odd_one_in = [3, 50, 5000][rng.usize(..3)];
    let mut elements = Vec::new();
    let mut size = 0;
    for _ in 0..rng.usize(..1200) {
        let is_odd = rng.usize(..odd_one_in) == 0;
        let mut len = rng.usize(1..=longest);
        if size == 0 || rng.usize(..3) == 0 {
            let length_bytes =
                if is_odd || len > 60 { rng.usize(1 + usize::from(len > 256)..=4) } else { 0 };
            elements.push((if length_bytes == 0 { len - 1 } else { 59 + length_bytes } << 2) as u8);
            elements.extend(&(len as u32 - 1).to_le_bytes()[..length_bytes]);
            elements.extend((0..len).map(|_| rng.u8(..)));
        } else {
            len = len.min(64);
            let offset = rng.usize(1..=size.min(furthest));
            let (tag, offset_bytes) = match offset {
                _ if is_odd || offset > 0xffff => ((len - 1) << 2 | 3, 4),
                ..2048 if (4..12).contains(&len) => (offset >> 8 << 5 | (len - 4) << 2 | 1, 1),
                _ => ((len - 1) << 2 | 2, 2),
            };
            elements.push(tag as u8);
            elements.extend(&(offset as u32).to_le_bytes()[..offset_bytes]);
        }
        size += len;
    }
    let header = [size as u8 | 0x80, (size >> 7) as u8 | 0x80, (size >> 14) as u8];
    [&header[..], &elements].concat()
}

#[test]
fn valid_blocks_and_their_prefixes_decode_as_with_snap() {
    for mut rng in (0..300).map(Rng::with_seed) {
        let block = random_block(&mut rng);
        let expected = theirs(&block).unwrap();
        let wanted = rng.usize(..=expected.len());
        for (name, isa) in Isa::available() {
            assert!(ours(isa, &block, usize::MAX).unwrap() == expected, "{name}");
            let prefix = ours(isa, &block, wanted).unwrap();
            assert!(expected.starts_with(&prefix), "{name}");
            assert!((wanted..=wanted + ROOM * LONGEST).contains(&prefix.len()), "{name}");
        }
    }
}

#[test]
fn damaged_blocks_are_refused_as_by_snap() {
    let mut refusals = 0;
    for mut rng in (0..1000).map(Rng::with_seed) {
        let mut block = random_block(&mut rng);
        let place = rng.usize(..block.len());
        match rng.usize(..4) {
            0 => block.truncate(place),
            1 => block.insert(place, rng.u8(..)),
            _ => block[place] = [0, 0xff, rng.u8(..)][rng.usize(..3)],
        }
        let expected = theirs(&block);
        refusals += usize::from(expected.is_none());
        for (name, isa) in Isa::available() {
            assert!(ours(isa, &block, usize::MAX) == expected, "{name}");
        }
    }
    assert!((300..900).contains(&refusals), "{refusals}");
}

#[test]
fn only_a_whole_single_literal_is_borrowed() {
    let mut rng = Rng::with_seed(1);
    for len in [1, 60, 61, 300, 65_536, 65_537] {
        let noise = Vec::from_iter((0..len).map(|_| rng.u8(..)));
        let block = snap::raw::Encoder::new().compress_vec(&noise).unwrap();
        assert_eq!(is_one_literal(&block, len), len <= 65_536);
        assert!(
            !is_one_literal(&block, len - 1) && !is_one_literal(&block[..block.len() - 1], len)
        );
        assert!(!is_one_literal(&[&block[..], &[0]].concat(), len));
    }
}
