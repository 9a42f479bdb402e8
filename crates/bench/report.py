"""Turn the benchmark's JSON lines into tables and a chart: `report.py RESULTS CHART`."""

import json
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from statistics import geometric_mean, median

US, ARROW = "marquetry", "arrow-rs"
SQL_WORKLOADS = [f"sql {name}.{codec}" for name in ("tpch", "clicks") for codec in ("snappy", "zstd")]
Case = dict[str, float]
Results = dict[str, dict[str, Case]]
Figures = dict[str, float]


def load(path: Path) -> Results:
    results: Results = defaultdict(lambda: defaultdict(dict))
    for entry in map(json.loads, path.read_text().splitlines()):
        results[entry["section"]][entry["case"]][entry["who"]] = entry["value"]
    return results


def ratios(cases: dict[str, Case], peer: str = ARROW, ours: str = US) -> Figures:
    return {name: case[peer] / case[ours] for name, case in cases.items()}


def by_compression(figures: Figures, is_compressed: bool) -> Figures:
    return {name: figure for name, figure in figures.items() if name.endswith("none") != is_compressed}


def mean(figures: Figures) -> Figures:
    return {"": geometric_mean(figures.values())} if figures else {}


def against_the_best(cases: dict[str, Case], leaving_out: str = "floor") -> Figures:
    def best(case: Case) -> float:
        return min(time for who, time in case.items() if who not in (US, leaving_out))

    return {name: best(case) / case[US] for name, case in cases.items()}


def ending_in(figures: Figures, *endings: str) -> Figures:
    return {name: figure for name, figure in figures.items() if name.endswith(endings)}


def gains(results: Results) -> Iterator[tuple[str, float, Figures]]:
    """As `targets`, for the targets that are set against the earlier release."""

    def gain(work: str) -> Figures:
        return ratios(results[f"gain {work}"], "release")

    yield "The grid, reading: mean gain", 1.25, mean(gain("grid"))
    yield "The grid's strings, writing: mean gain", 1.25, mean(gain("write"))
    for codec, least in ("none", 1.2), ("snappy", 1.3), ("zstd", 1.1):
        yield f"Read, `{codec}`: mean gain", least, mean(ending_in(gain("read"), codec))
    yield "Read, `snappy`, without AVX-512: mean gain", 1.15, mean(gain("avx2"))
    yield "Random rows: mean gain", 1.6, mean(gain("rows"))
    yield "Read 200 rows: mean gain", 1.3, mean(gain("small"))


def sql_targets(results: Results) -> Iterator[tuple[str, float, Figures]]:
    """As `targets`, for whole workloads against DataFusion's reader at its better setting for each query."""

    def gain(section: str, who: str) -> Figures:
        return {
            name: min(case["DataFusion"], case["DataFusion, row filter"]) / case[who]
            for name, case in results[section].items()
        }

    for section in SQL_WORKLOADS:
        title = f"SQL on `{section.removeprefix('sql ')}`"
        for run, who in ("with no cache", US), ("first run", f"{US}, first run"):
            yield f"{title}, {run}: mean", 1.5, mean(gain(section, who))
            yield f"{title}, {run}: each", 1 / 1.05, gain(section, who)
        yield f"{title}, second run: mean", 2 if "clicks" in section else 1.5, mean(gain(section, f"{US}, second run"))


def targets(results: Results) -> Iterator[tuple[str, float, Figures]]:
    """Each target's name, the ratio that it asks for, and the ratios that it holds to that."""
    read, written = ratios(results["read"]), ratios(results["write"])
    yield from gains(results)
    yield "The grid, reading: each", 1, ratios(results["grid"])
    grid_filters = against_the_best(results["grid-filter"], "ClickHouse")
    yield "The grid's filters against the faster of DuckDB and Polars: each", 1.3, grid_filters
    yield "Read, uncompressed: mean", 2.5, mean(by_compression(read, False))
    yield "Read, compressed: mean", 1.7, mean(by_compression(read, True))
    for peer in "DuckDB", "ClickHouse":
        yield f"Read against {peer}: each", 1, ratios(results["peers"], peer)
    for peer in "Polars", "pyarrow":
        yield f"Read against {peer}: each", 1, ratios(results["peers"], peer, "marquetry, kept")
    if filters := against_the_best(results["filter"], "ClickHouse"):
        yield "Filters against the faster of DuckDB and Polars: median", 2, {"": median(filters.values())}
    yield "Filters against DuckDB, Polars and ClickHouse: each", 1, against_the_best(results["filter"])
    yield "A repeated scan from the cache: mean", 3, mean(ratios(results["cached"]))
    yield "Read 200 rows: each", 1, ratios(results["small read"])
    yield "Read 200 rows: mean", 1.5, mean(ratios(results["small read"]))
    yield "Write 200 rows: mean", 1.5, mean(ratios(results["small write"]))
    yield "Write, uncompressed: mean", 2.3, mean(by_compression(written, False))
    yield "Write, compressed: mean", 1.9, mean(by_compression(written, True))
    yield "`smallest_encoding`, pyarrow's size to ours: mean", 1.25, mean(ratios(results["smallest size"], "pyarrow"))
    for work in "write", "read":
        yield (
            f"`smallest_encoding`, {work} against our default: mean",
            1,
            mean(ratios(results[f"smallest {work}"], "default")),
        )
    scaling = ending_in(ratios(results["threads"], "one thread"), "lineitem.zstd", "one-group-zstd")
    yield "Two threads against one, on `lineitem.zstd` and on one row group: each", 1.7, scaling
    halves = {name: ratio / 2 for name, ratio in ratios(results["threads"], "two scans at once").items()}
    yield "Two threads against half of two scans at once: each", 1 / 1.1, halves
    yield "Read without AVX-512, uncompressed: mean", 2.2, mean(ratios(results["avx2"]))
    for name, ratio in ratios(results["selective"]).items():
        yield name[0].upper() + name[1:], 2, {"": ratio}
    yield "Random rows: mean", 3, mean(ratios(results["random rows"]))
    for work in "write", "read":
        yield f"Typed rows, {work} against the faster peer: each", 2, against_the_best(results[f"typed {work}"])
    for work in "write", "read":
        yield f"Encrypted, {work}: each", 1, ratios(results[f"encrypted {work}"])
    yield "Encrypted, read, uncompressed: each", 1.5, ending_in(ratios(results["encrypted read"]), "none")
    yield "A path in a Variant, against the faster peer: each", 1, against_the_best(results["variant"])
    yield "Content-defined write: each", 1, ratios(results["content-defined write"])
    yield "Written size, arrow-rs's to ours: each", 1 / 1.02, ratios(results["size"])
    yield "Awkward files: each", 1, ratios(results["cliff"])
    yield from sql_targets(results)
    yield "Copying against DataFusion's writer: each", 1, against_the_best(results["sql write"])


def verdicts(results: Results) -> Iterator[list[str]]:
    def row(name: str, target: str, figures: Figures, misses: Callable[[float], bool], form: str) -> list[str]:
        ends = sorted({form.format(end(figures.values())) for end in (min, max)}, key=lambda end: (len(end), end))
        short = [case for case, figure in figures.items() if misses(figure)]
        return [name, target, " to ".join(ends), f"**short** {', '.join(short)}".strip() if short else "met"]

    for name, least, figures in targets(results):
        if figures:
            yield row(name, f"{round(least, 2):g}×", figures, float(least).__gt__, "{:.2f}×")
    if fetched := {name: case[US] for name, case in results["cached bytes"].items()}:
        yield row("What a repeated scan reads: each", "0 bytes", fetched, bool, "{:.0f} bytes")
    for section in "memory", "memory, 10 times":
        if peaks := {name: case[US] for name, case in results[section].items()}:
            yield row(f"Peak {section}: each", "128 MB", peaks, lambda peak: peak >= 128, "{:.0f} MB")


def table(title: str, header: list[str], rows: Iterable[list[str]], align: str = "--:") -> None:
    if lines := [f"| {' | '.join(row)} |" for row in rows]:
        print(f"### {title}\n\n| {' | '.join(header)} |\n|---|{f'{align}|' * (len(header) - 1)}", *lines, "", sep="\n")


def times(title: str, cases: dict[str, Case], scale: float = 1) -> None:
    def cell(time: float | None) -> str:
        return "" if time is None else f"{time * scale:.{0 if time * scale >= 20 else 1 if time * scale >= 1 else 2}f}"

    names = sorted(
        {who for case in cases.values() for who in case}, key=lambda who: (not who.startswith(US), who.lower())
    )
    peers = [ARROW] if ARROW in names else []
    rows = (
        [name, *(cell(case.get(who)) for who in names), *(f"{case[peer] / case[US]:.2f}×" for peer in peers)]
        for name, case in cases.items()
    )
    table(title, ["", *names, *(f"{peer} ÷ ours" for peer in peers)], rows)


def chart(results: Results) -> str:
    panels = {"Read": ratios(results["read"]), "Write": ratios(results["write"])}
    left, width, step = 170, 290, 22
    unit = (width - 55) / max(max(figures.values()) for figures in panels.values())
    bottom = 40 + step * len(panels["Read"])
    parts = ['<rect width="100%" height="100%" fill="white"/>']
    for row, name in enumerate(panels["Read"]):
        parts.append(f'<text x="{left - 8}" y="{54 + step * row}" text-anchor="end">{name}</text>')
    for index, (title, figures) in enumerate(panels.items()):
        x = left + index * width
        parts.append(f'<text x="{x}" y="24" font-weight="bold">{title}: times as fast as arrow-rs</text>')
        for row, ratio in enumerate(figures.values()):
            parts.append(f'<rect x="{x}" y="{42 + step * row}" width="{ratio * unit:.0f}" height="16" fill="#b8733a"/>')
            parts.append(f'<text x="{x + ratio * unit + 5:.0f}" y="{54 + step * row}">{ratio:.1f}×</text>')
        parts.append(f'<path d="M{x + unit:.0f} 36V{bottom + 4}" stroke="black" stroke-dasharray="3"/>')
        parts.append(f'<text x="{x + unit:.0f}" y="{bottom + 18}" text-anchor="middle">arrow-rs</text>')
    size = f'width="{left + 2 * width}" height="{bottom + 28}" font-family="sans-serif" font-size="12"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *parts, "</svg>\n"])


def main() -> None:
    results = load(Path(sys.argv[1]))
    table("Targets", ["Work", "Target", "Measured", ""], verdicts(results), "---")
    times("Reading, batches dropped as they come (ms)", results["read"])
    times("Reading beside the Python peers (ms)", results["peers"])
    times("Reading on two threads (ms)", results["threads"])
    times("Filters (ms)", results["filter"])
    times("Reading again from the cache (ms)", results["cached"])
    times("Reading the grid (ms)", results["grid"])
    times("The grid's filters (ms)", results["grid-filter"])
    for section in [section for section in results if section.startswith("gain ")]:
        times(f"Beside the earlier release: {section.removeprefix('gain ')} (ms)", results[section])
    times("Reading 200 rows (µs)", results["small read"], 1e3)
    times("Writing 200 rows (µs)", results["small write"], 1e3)
    times("Reading with AVX2 alone (ms)", results["avx2"])
    times("Reading little (ms)", results["selective"])
    times("100 random rows (ms)", results["random rows"])
    times("100 random rows from the preset for random access (ms)", results["preset rows"])
    times("What a row of the preset reads of each column (kB)", results["preset bytes"], 1e-3)
    times("The preset's size (MB)", results["preset size"], 1e-6)
    times("Reading all of the preset's file (ms)", results["preset scan"])
    times("Writing typed rows (ms)", results["typed write"])
    times("Reading typed rows (ms)", results["typed read"])
    times("Writing under GCM (ms)", results["encrypted write"])
    times("Reading under GCM (ms)", results["encrypted read"])
    times("A path in a million Variants, where the floor is a plain column (ms)", results["variant"])
    times("Writing content-defined pages (ms)", results["content-defined write"])
    times("Planning a projection (µs)", results["planning"], 1e3)
    times("Writing (ms)", results["write"])
    times("Written size (MB)", results["size"], 1e-6)
    times("Size under `smallest_encoding` (MB)", results["smallest size"], 1e-6)
    times("Writing under `smallest_encoding` (ms)", results["smallest write"])
    times("Reading what `smallest_encoding` wrote (ms)", results["smallest read"])
    times("Awkward files (ms)", results["cliff"])
    times("Ten times the work (ms)", results["growth"])
    for section in SQL_WORKLOADS:
        times(f"SQL on `{section.removeprefix('sql ')}` (ms)", results[section])
    times("Copying `lineitem` with SQL (ms)", results["sql write"])
    times("Decoders, on 65,536 values (µs)", results["kernel"], 1e3)
    if results["read"]:
        print(f"Reading is {geometric_mean(ratios(results['read']).values()):.2f}× arrow-rs over all files.")
    if results["read"] and results["write"]:
        Path(sys.argv[2]).write_text(chart(results))


if __name__ == "__main__":
    main()
