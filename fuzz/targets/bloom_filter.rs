//! Whatever parses as a filter holds a value once that is inserted.
#![no_main]

use marquetry::bloom_filter::BloomFilter;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let size = BloomFilter::stored_size(bytes);
    if let Ok(mut filter) =
        BloomFilter::parse(marquetry_fuzz::FILE.schema().column("int64").unwrap(), bytes)
    {
        assert!(size.unwrap() <= bytes.len());
        filter.insert(&vec![bytes.len() as i64].into()).unwrap();
        assert!(filter.may_contain(bytes.len()).unwrap());
    }
});
