//! Our Snappy decoder gives the same output as `snap`, and refuses the same blocks.
#![no_main]

use marquetry::compression::{Compression, decompress};

libfuzzer_sys::fuzz_target!(|block: &[u8]| {
    let size = snap::raw::decompress_len(block).unwrap_or(0).min(1 << 20);
    let mut expected = vec![0; size];
    let is_valid = snap::raw::Decoder::new().decompress(block, &mut expected).is_ok();
    let found = decompress(Compression::Snappy, block, size).ok();
    assert!(found.as_deref() == is_valid.then_some(&expected[..]));
});
