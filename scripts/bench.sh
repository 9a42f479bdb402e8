#!/usr/bin/env bash
# Times marquetry beside its peers: bench.sh [FILE_OR_FOLDER [TEN_TIMES_LARGER_FOLDER]]
# It prints the tables, and leaves them and a chart in target/bench. With no argument it makes small
# files of its own.
#   ONLY="read write"  runs only these of the sections below
#   FILTERS=FILE       holds the filters to time: see crates/bench/src/filters.rs
#   GRID=FOLDER        has a file for each kind of column, and a `filters.tsv` for those files
#   RELEASE=COMMIT     is the earlier code that the gains are measured from
#   SQL=1              adds DataFusion, whose first build is long. The folder needs `clicks` and `lineitem`
# To profile one row: WHO=marquetry STRINGS=views ROUNDS=20 perf record marquetry-bench read FILE
set -euo pipefail
data=${1:+$(realpath "$1")} larger=${2:+$(realpath "$2")}
export FILTERS=${FILTERS:+$(realpath "$FILTERS")}
grid=${GRID:+$(realpath "$GRID")} release=${RELEASE:-369ea4d}
cd "$(dirname "$0")/.."
source scripts/venv.sh
out=target/bench bench=crates/bench/target/release/marquetry-bench
mkdir -p $out
pip install --quiet --disable-pip-version-check --requirement crates/bench/requirements.txt
cargo build --quiet --release --locked --manifest-path crates/bench/Cargo.toml
[ -n "$data" ] || $bench make-samples "${data:=$out/samples}"
[ -n "$FILTERS" ] || [ ! -f ../shared/bench/filters.tsv ] || FILTERS=../shared/bench/filters.tsv

maker=../shared/bench/make_grid.py
[ -n "$grid" ] || [ ! -f $maker ] || [ -d "${grid:=$out/grid}" ] || python $maker "$grid"
kinds=(${grid:+"$grid"/*.parquet})
mapfile -t texts < <(printf '%s\n' "${kinds[@]}" | grep -E '/(code|name|cyrillic|passage)\.')

export RELEASE_BENCH=$PWD/$out/$release/$bench
build_release() {
    [ ! -x "$RELEASE_BENCH" ] || return 0
    mkdir -p "$out/$release"
    git archive "$release" | tar --extract --directory "$out/$release"
    cargo build --quiet --release --locked --manifest-path "$out/$release/crates/bench/Cargo.toml"
}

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
mapfile -t compressed < <(printf '%s\n' "${files[@]}" | grep -v 'none\.parquet$')
mapfile -t snappy < <(printf '%s\n' "${files[@]}" | grep 'snappy\.parquet$')
mapfile -t lineitem < <(printf '%s\n' "${files[@]}" | grep '/lineitem\.snappy\.parquet$')

# Each file gets a process, so that none inherits another's heap.
each() { for file in "${@:2}"; do $bench "$1" "$file"; done; }

sql() { cargo run --quiet --release --locked --manifest-path crates/sql-checks/Cargo.toml --bin bench -- "$@"; }

measure() {
    case $1 in
    read | peers | threads | small | write | rows) each "$1" "${files[@]}" ;;
    filter) [ -z "$FILTERS" ] || each filter "${files[@]}" ;;
    cached) each cached "${compressed[@]}" ;;
    grid) each grid "${kinds[@]}" && FILTERS=$grid/filters.tsv each grid-filter "${kinds[@]}" ;;
    gain)
        build_release
        for work in read rows small; do each gain-$work "${files[@]}"; done
        MARQUETRY_SIMD=avx2 each gain-avx2 "${snappy[@]}"
        each gain-grid "${kinds[@]}"
        each gain-write "${texts[@]}"
        ;;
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
        [ -d $out/sql ] || sql make $out/sql "$data/clicks.pyarrow-snappy.parquet"
        for workload in "$out"/sql/*; do
            sql run "$workload"
            python crates/sql-checks/time_duckdb.py "$workload"
        done
        sql copy "${lineitem[0]}"
        ;;
    *) $bench "$1" ;;
    esac
}

all="read gain grid cached peers threads filter small write smallest chunked avx2 selective rows preset typed encrypted variant memory cliff kernels growth ${SQL:+sql}"
for section in ${ONLY:-$all}; do
    echo "$section" >&2
    measure "$section"
done >$out/results.jsonl
python crates/bench/report.py $out/results.jsonl $out/chart.svg | tee $out/report.md
