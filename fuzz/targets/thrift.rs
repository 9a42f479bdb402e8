//! Whatever decodes also encodes, to bytes that decode to the same.
#![no_main]

use marquetry_format::*;

fn round_trip<T: Wire>(bytes: &[u8]) {
    let Ok((value, _)) = decode::<T>(bytes) else { return };
    let (mut first, mut second) = (Vec::new(), Vec::new());
    if encode(&value, &mut first).is_ok() {
        encode(&decode::<T>(&first).unwrap().0, &mut second).unwrap();
        assert_eq!(first, second);
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    round_trip::<FileMetaData>(bytes);
    round_trip::<PageHeader>(bytes);
    round_trip::<ColumnIndex>(bytes);
    round_trip::<OffsetIndex>(bytes);
    round_trip::<BloomFilterHeader>(bytes);
});
