#!/usr/bin/env bash
# Times marquetry beside its peers: bench.sh [FILE_OR_FOLDER [TEN_TIMES_LARGER_FOLDER]]
# It prints the tables, and leaves them and a chart in target/bench. With no argument it makes small
# files of its own.
#   ONLY="read write"  runs only these of the sections below
#   FILTERS=FILE       holds the filters to time: see crates/bench/src/filters.rs
#   SQL=1              adds DataFusion, whose first build is long
# To profile one row: WHO=marquetry STRINGS=views ROUNDS=20 perf record marquetry-bench read FILE
set -euo pipefail
data=${1:+$(realpath "$1")} larger=${2:+$(realpath "$2")}
export FILTERS=${FILTERS:+$(realpath "$FILTERS")}
cd "$(dirname "$0")/.."
source scripts/venv.sh
out=target/bench bench=crates/bench/target/release/marquetry-bench
mkdir -p $out
cargo build --quiet --release --locked --manifest-path crates/bench/Cargo.toml
[ -n "$data" ] || $bench make-samples "${data:=$out/samples}"
[ -n "$FILTERS" ] || [ ! -f ../shared/bench/filters.tsv ] || FILTERS=../shared/bench/filters.tsv

files=() tables=() wide=()
declare -A seen
while read -r file; do
    table=$(basename "$file" | cut -d. -f1)
    [ "$table" != wide ] || { wide+=("$file") && continue; }
    files+=("$file")
    [ -n "${seen[$table]:-}" ] || tables+=("$file")
    seen[$table]=1
done < <(find -L "$data" -name '*.parquet' | sort)
mapfile -t uncompressed < <(printf '%s\n' "${files[@]}" | grep 'none\.parquet$')
mapfile -t lineitem < <(printf '%s\n' "${files[@]}" | grep '/lineitem\.snappy\.parquet$')

# Each file gets a process, so that none inherits another's heap.
each() { for file in "${@:2}"; do $bench "$1" "$file"; done; }

measure() {
    case $1 in
    read | peers | threads | small | write | rows) each "$1" "${files[@]}" ;;
    filter) [ -z "$FILTERS" ] || each filter "${files[@]}" ;;
    smallest | chunked | preset) each "$1" "${tables[@]}" ;;
    avx2) MARQUETRY_SIMD=avx2 each avx2 "${uncompressed[@]}" ;;
    encrypted) for file in "${files[@]}"; do [[ $file != */lineitem.* ]] || each encrypted "$file"; done ;;
    selective) each selective "${lineitem[@]}" && each wide "${wide[@]}" ;;
    memory)
        each memory "${files[@]}" "${wide[@]}"
        each memory ${larger:+"$larger"/*.parquet} | sed 's/"memory"/"memory, 10 times"/'
        ;;
    variant) $bench variant $out/events.parquet ;;
    cliff) $bench make-cliffs $out/cliffs && each cliff $out/cliffs/*.parquet ;;
    sql)
        cargo run --quiet --release --locked --all-features --manifest-path crates/datafusion/Cargo.toml \
            --example bench "${lineitem[0]}"
        ;;
    *) $bench "$1" ;;
    esac
}

all="read peers threads filter small write smallest chunked avx2 selective rows preset typed encrypted variant memory cliff kernels growth ${SQL:+sql}"
for section in ${ONLY:-$all}; do
    echo "$section" >&2
    measure "$section"
done >$out/results.jsonl
python crates/bench/report.py $out/results.jsonl $out/chart.svg | tee $out/report.md
