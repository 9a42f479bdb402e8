//! Any text as a filter. Pruning never changes its answer.
#![no_main]

use marquetry::predicate::Predicate;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(predicate) = text.parse::<Predicate>() else { return };
    let scan = marquetry_fuzz::FILE.scan().threads(1).columns(["bool"]).filter(predicate);
    let count = |scan: marquetry::scan::Scan| {
        scan.batches().ok().map(|batches| batches.map(|batch| batch.unwrap().len()).sum::<usize>())
    };
    assert_eq!(count(scan.clone()), count(scan.pruners([])));
});
