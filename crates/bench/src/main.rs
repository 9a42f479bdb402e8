//! Times marquetry beside its peers, and prints one JSON line for each measurement.
//! `scripts/bench.sh` runs it, and `report.py` turns the lines into tables.

mod encrypted;
mod filters;
mod floor;
mod gain;
mod generated;
mod growth;
mod kernels;
mod lookups;
mod python;
mod race;
mod readers;
mod reading;
mod selective;
mod small;
mod typed;
mod variants;
mod writing;

use std::path::{Path, PathBuf};

use race::Result;

fn main() -> Result {
    let mut arguments = std::env::args().skip(1);
    let section = arguments.next().unwrap_or_default();
    let paths = Vec::from_iter(arguments.map(PathBuf::from));
    let for_each = |run: &dyn Fn(&Path) -> Result| paths.iter().try_for_each(|path| run(path));
    match &*section {
        "read" => for_each(&reading::beside_the_floor),
        "peers" => for_each(&reading::beside_python),
        "threads" => for_each(&reading::on_two_threads),
        "cached" => for_each(&reading::from_the_cache),
        "avx2" | "cliff" | "grid" => for_each(&|path| reading::beside_arrow(&section, path)),
        "memory" => for_each(&reading::peak_memory),
        "filter" | "grid-filter" => for_each(&|path| filters::compare(&section, path)),
        "small" => for_each(&small::compare),
        "wide" => for_each(&selective::one_column),
        "selective" => for_each(&selective::lineitem),
        "rows" => for_each(&lookups::random_rows),
        "preset" => for_each(&lookups::preset),
        "typed" => typed::run(),
        "write" => for_each(&writing::compare),
        "chunked" => for_each(&writing::content_defined),
        "smallest" => for_each(&writing::smallest),
        "encrypted" => for_each(&encrypted::compare),
        "variant" => for_each(&variants::compare),
        "gain-read" | "gain-avx2" | "gain-grid" => {
            for_each(&|path| gain::compare(&section["gain-".len()..], "cliff", 3, path))
        }
        "gain-write" => for_each(&|path| gain::compare("write", "write", 3, path)),
        "gain-rows" => for_each(&|path| gain::compare("rows", "rows", 4, path)),
        "gain-small" => for_each(&|path| gain::compare("small", "small", 200, path)),
        "kernels" => kernels::run(),
        "growth" => growth::run(),
        "make-samples" => for_each(&generated::samples),
        "make-cliffs" => for_each(&generated::cliffs),
        _ => Err("see scripts/bench.sh for the sections".into()),
    }
}
