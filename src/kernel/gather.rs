//! Dictionary lookups. They stay scalar: gather instructions are no faster than plain loads.

/// Copies `values[key]` to `out` for each key, where a value is `width` bytes. Every key must be
/// in range.
pub(crate) fn gather(values: &[u8], width: usize, keys: &[u32], out: &mut [u8]) {
    match width {
        0 => {}
        1 => gather_arrays::<1>(values, keys, out),
        2 => gather_arrays::<2>(values, keys, out),
        4 => gather_arrays::<4>(values, keys, out),
        8 => gather_arrays::<8>(values, keys, out),
        16 => gather_arrays::<16>(values, keys, out),
        _ => {
            for (slot, &key) in out.chunks_exact_mut(width).zip(keys) {
                slot.copy_from_slice(&values[key as usize * width..][..width]);
            }
        }
    }
}

fn gather_arrays<const N: usize>(values: &[u8], keys: &[u32], out: &mut [u8]) {
    let values = values.as_chunks::<N>().0;
    let (blocks, rest) = out.as_chunks_mut::<N>().0[..keys.len()].as_chunks_mut::<8>();
    let (key_blocks, last_keys) = keys.as_chunks::<8>();
    for (block, keys) in blocks.iter_mut().zip(key_blocks) {
        for (slot, &key) in block.iter_mut().zip(keys) {
            *slot = values[key as usize];
        }
    }
    for (slot, &key) in rest.iter_mut().zip(last_keys) {
        *slot = values[key as usize];
    }
}
