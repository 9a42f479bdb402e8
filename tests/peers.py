"""Polars, DuckDB, pyarrow and pandas on what `parquet-tools` writes: python tests/peers.py TOOL"""

import json
import random
import struct
import subprocess
import sys
import tempfile
import unittest
import uuid
from contextlib import chdir
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from pyarrow import feather

TOOL = sys.argv.pop(1)
READERS = {
    "pyarrow": lambda path: pq.read_table(path).to_pylist(),
    "DuckDB": lambda path: duckdb.read_parquet(path).to_arrow_table().to_pylist(),
    "Polars": lambda path: pl.read_parquet(path).to_dicts(),
}
GRADES = ["none", "low", "middle", "high"]


def grades(values, order=GRADES):
    return pd.DataFrame({"g": pd.Categorical(values, order, ordered=True)})


def points(at, **column):
    column = {"encoding": "WKB", "geometry_types": ["Point"], "bbox": [at, at, at, at], **column}
    geo = json.dumps({"version": "1.1.0", "primary_column": "g", "columns": {"g": column}})
    return pa.table({"g": [struct.pack("<BIdd", 1, 1, at, at)]}, metadata={"geo": geo})


class Peers(unittest.TestCase):
    def setUp(self):
        self.enterContext(chdir(self.enterContext(tempfile.TemporaryDirectory())))

    def tool(self, line, status=0):
        done = subprocess.run([TOOL, *line.split()], capture_output=True, check=False)
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def messages(self, line, status=0):
        return self.tool(line, status).stderr.decode()

    def stream(self, line):
        table = pa.ipc.open_stream(self.tool(f"{line} cat --format arrow").stdout).read_all()
        table.validate(full=True)
        return table

    def test_all_read_the_default_and_the_smallest_encodings(self):
        # Rising, scattered and repeated values make each encoding win in turn.
        for numbers in (range(3000), [n * 7919 % 30011 for n in range(3000)], [n // 700 for n in range(3000)]):

            def column(make, type_, numbers=numbers):
                return pa.array([None if n % 101 == 7 else make(n) for n in numbers], type_)

            columns = [column(int, type_) for type_ in (pa.int16(), pa.int32(), pa.uint32(), pa.int64(), pa.uint64())]
            columns += [column(lambda n: n / 8, type_) for type_ in (pa.float32(), pa.float64())]
            columns += [column(Decimal, pa.decimal128(digits, 2)) for digits in (8, 15, 30)]
            columns += [
                column(float, pa.float64()).cast(pa.float16()),
                column(lambda n: n % 900 > 400, pa.bool_()),
                column(lambda n: f"shelf {n:06}", pa.string()),
                column(lambda n: b"%d" % (n * n), pa.binary()),
                column(lambda n: b"%08d" % n, pa.binary(8)),
                column(lambda n: uuid.UUID(int=n).bytes, pa.uuid()),
                column(lambda n: date.fromordinal(700_000 + n), pa.date32()),
                column(lambda n: time(microsecond=n), pa.time64("us")),
                column(lambda n: datetime(2020, 1, 1, microsecond=n), pa.timestamp("us")),
                column(lambda n: [n, None, n + 1], pa.list_(pa.int64())),
                column(lambda n: [n > 1000] * 9, pa.list_(pa.bool_())),
                column(lambda n: {"s": f"{n:09}"}, pa.struct({"s": pa.string()})),
                column(lambda n: f"{n:09}", pa.string()).dictionary_encode(),
            ]
            table = pa.table({f"c{index}": column for index, column in enumerate(columns)})
            for as_integer in (False, True):
                pq.write_table(table, "in.parquet", store_decimal_as_integer=as_integer)
                expected = {name: read("in.parquet") for name, read in READERS.items()}
                for flags in ("", "--smallest", "--smallest --compression none", "--smallest --page-version 2"):
                    self.tool(f"in.parquet rewrite --output out.parquet {flags}")
                    for name, read in READERS.items():
                        self.assertTrue(read("out.parquet") == expected[name], f"{name} {flags}")

    def test_all_read_pages_that_are_compressed_in_sections(self):
        rng = random.Random(1)
        sparse = [rng.random() if rng.random() < 0.1 else None for _ in range(50_000)]
        lists = [[rng.random()] * rng.randrange(3) for _ in sparse]
        pq.write_table(pa.table({"sparse": sparse, "lists": lists}), "in.parquet")
        for version in (1, 2):
            self.tool(f"in.parquet rewrite --output out.parquet --smallest --compression zstd --page-version {version}")
            for name, read in READERS.items():
                self.assertTrue(read("out.parquet") == read("in.parquet"), f"{name} {version}")

    def test_content_defined_pages_end_where_pyarrow_ends_them(self):
        def page_starts(path):
            groups = json.loads(self.tool(f"{path} inspect --json --all-pages").stdout)["row_groups"]
            return [[page["first_row"] for page in column["pages"]] for group in groups for column in group["columns"]]

        rng = random.Random(1)
        numbers = [rng.getrandbits(40) if rng.random() < 0.9 else None for _ in range(200_000)]
        table = pa.table(
            {
                "numbers": numbers,
                "texts": [None if n is None else str(n) * (n % 3) for n in numbers],
                "lists": [None if n is None else [n / 7, None, 0.5][: n % 4] for n in numbers],
            }
        )
        pq.write_table(
            table,
            "theirs.parquet",
            use_content_defined_chunking=True,
            use_dictionary=False,
            write_page_index=True,
            row_group_size=120_000,
            data_page_size=1 << 30,
            max_rows_per_page=1 << 30,
        )
        self.tool("theirs.parquet rewrite --output ours.parquet --content-defined --row-group-rows 120000")
        expected = page_starts("theirs.parquet")
        self.assertGreater(min(map(len, expected)), 1)
        self.assertEqual(page_starts("ours.parquet"), expected)
        for name, read in READERS.items():
            self.assertTrue(read("ours.parquet") == read("theirs.parquet"), name)

    def test_shapes_are_shown_and_summed_up_as_duckdb_does(self):
        shapes = [
            "POINT (1.5 -2)",
            "POINT EMPTY",
            "LINESTRING Z (0 0 7, 3 4 8)",
            "POLYGON M ((0 0 1, 9 0 2, 0 9 3, 0 0 1), (1 1 1, 2 1 1, 1 2 1, 1 1 1))",
            "MULTILINESTRING ZM ((1 2 3 4, 5 6 7 8), EMPTY)",
            "GEOMETRYCOLLECTION (POINT (0 0), MULTIPOLYGON (((0 0, 1 0, 0 1, 0 0))), LINESTRING EMPTY)",
        ]
        rows = f"select g, {{'inner': [g, null]}} as s from (select unnest({shapes})::geometry as g)"
        duckdb.sql(f"copy ({rows}) to 'in.parquet' (geoparquet_version 'V2')")
        self.assertEqual(self.messages("in.parquet rewrite --output out.parquet"), "")
        self.assertEqual([text for (text,) in duckdb.sql("select g::text from 'out.parquet'").fetchall()], shapes)
        lines = self.tool("out.parquet cat --format jsonl --geometry-as-wkt").stdout.splitlines()
        self.assertEqual(list(map(json.loads, lines)), [{"g": g, "s": {"inner": [g, None]}} for g in shapes])

        theirs, ours = (pq.read_metadata(f"{name}.parquet").row_group(0).column(0) for name in ("in", "out"))
        expected = theirs.geo_statistics.to_dict()
        self.assertEqual(ours.geo_statistics.to_dict(), expected)
        shown = json.loads(self.tool("out.parquet stats --json").stdout)["columns"][0]["geometry"]
        self.assertEqual({**shown["box"], "geospatial_types": expected["geospatial_types"]}, expected)
        for command in ("", "stats", "inspect"):
            self.assertRegex(self.tool(f"out.parquet {command}").stdout.decode(), r"\(0 -2\).*\(9 9\).*LineString Z")

    def test_a_table_shows_geoparquet_as_wkt_and_names_a_row_that_is_not_wkb(self):
        pq.write_table(points(2.5), "good.parquet")
        self.assertIn(b"POINT (2.5 2.5)", self.tool("good.parquet cat").stdout)
        pq.write_table(pa.concat_tables([points(1), pa.table({"g": [b"\x01"]})]), "bad.parquet")
        self.assertRegex(self.tool("bad.parquet cat").stdout.decode(), r"POINT \(1 1\)\s+01")
        refusal = self.messages("bad.parquet cat --geometry-as-wkt", status=1)
        self.assertIn("row 1 of the output: malformed WKB at byte 1", refusal)

    def test_variants_go_to_duckdb_and_come_back_however_they_are_shredded(self):
        values = [{"a": n, "b": {"c": f"x{n}", "l": [n, "s"]}} if n % 9 else {"a": 1.5, "z": [None]} for n in range(90)]
        values += [7, "text", [], {}]
        table = pa.table(
            {"v": list(map(json.dumps, values)), "at": pa.array(range(94), pa.timestamp("ms", "Asia/Tokyo"))}
        )
        pq.write_table(table, "in.parquet", bloom_filter_options={"at": True})
        self.tool("in.parquet rewrite --output ours.parquet --json-to-variant v")
        self.assertEqual(pq.read_table("ours.parquet").column("at"), table.column("at"))
        chunks = json.loads(self.tool("ours.parquet inspect --json").stdout)["row_groups"][0]["columns"]
        self.assertEqual([chunk["path"] for chunk in chunks if chunk["has_bloom_filter"]], ["at"])
        texts = duckdb.sql("select v::json from 'ours.parquet'").fetchall()
        self.assertEqual([json.loads(text) for (text,) in texts], values)

        duckdb.sql("copy (from 'ours.parquet') to 'theirs.parquet'")
        both = "ours.parquet theirs.parquet cat --columns v"
        lines = self.tool(f"{both} --format jsonl --variant-as-json").stdout.splitlines()
        self.assertEqual([json.loads(line)["v"] for line in lines], values * 2)
        self.assertEqual(self.tool(f"{both} --where v:b.l[0]=31").stdout.count(b'"c":"x31"'), 2)

        pq.write_table(pa.table({"v": ["1", "{"]}), "bad.parquet")
        refusal = self.messages("bad.parquet rewrite --output out.parquet --json-to-variant v", status=1)
        self.assertIn("row 1 of the output: it is not JSON", refusal)

    def test_categories_keep_their_order_and_unused_entries(self):
        grades(["high", "low", None]).to_parquet("a.parquet")
        grades([None, None]).to_parquet("nulls.parquet")
        grades(["high"], ["low", "high"]).to_parquet("fewer.parquet")
        for line in (
            "a.parquet rewrite --no-dictionary --smallest --row-group-rows 1",
            "nulls.parquet rewrite",
            "fewer.parquet a.parquet rewrite",
            "a.parquet fewer.parquet concat",
        ):
            self.tool(f"{line} --output out.parquet")
            for frame in (pd.read_parquet("out.parquet"), self.stream("out.parquet").to_pandas()):
                self.assertEqual((list(frame.g.cat.categories), frame.g.cat.ordered), (GRADES, True), line)

    def test_an_order_that_cannot_be_kept_is_refused(self):
        grades(["low"]).to_parquet("a.parquet")
        grades(["low"], GRADES[::-1]).to_parquet("reversed.parquet")
        grades(["high"], ["low", "high"]).to_parquet("fewer.parquet")
        refusal = self.messages("a.parquet reversed.parquet rewrite --output out.parquet", 1)
        self.assertIn("reversed.parquet: column g orders high before middle", refusal)
        line = "fewer.parquet a.parquet concat --output out.parquet"
        self.assertIn("no one order", self.messages(line, 1))
        self.assertIn("orders high before middle", self.messages("a.parquet reversed.parquet cat --format arrow", 1))
        grades(["high", "low"]).to_parquet("plain.parquet", use_dictionary=False)
        self.assertIn("no one order", self.messages("plain.parquet a.parquet concat --output out.parquet", 1))

    def test_pyarrow_does_not_store_the_order_of_numbers(self):
        grades([3, 1], [1, 2, 3]).to_parquet("a.parquet")
        grades([1, 3], [1, 2, 3]).to_parquet("b.parquet")
        self.assertFalse(self.stream("a.parquet").schema.field("g").type.ordered)
        for command in ("rewrite", "concat"):
            self.assertIn("no longer ordered", self.messages(f"a.parquet b.parquet {command} --output out.parquet"))
            self.assertEqual(list(pd.read_parquet("out.parquet").g), [3, 1, 1, 3])

    def test_two_time_zones_become_utc_for_pandas_too(self):
        for name, zone in (("a", "Europe/Paris"), ("b", "Asia/Tokyo")):
            pd.DataFrame({"t": [pd.Timestamp("2020-01-01", tz=zone)]}).to_parquet(name)
        self.tool("a b rewrite --output out.parquet")
        self.assertEqual(str(pd.read_parquet("out.parquet").t.dt.tz), "UTC")

    def test_keys_widen_once_they_are_outgrown(self):
        for name in "ab":
            words = [f"{name}{n}" for n in range(200)]
            pl.DataFrame({"c": pl.Series([words], dtype=pl.List(pl.Enum(words)))}).write_parquet(f"{name}.pl")
            pd.DataFrame({"c": pd.Categorical(words[:100])}).to_parquet(f"{name}.pd")
        self.tool("a.pl a.pl rewrite --output out.parquet")
        self.assertTrue(pl.read_parquet("out.parquet").equals(pl.read_parquet(["a.pl", "a.pl"])))
        for command in ("rewrite", "concat"):
            self.assertIn("no one order", self.messages(f"a.pl b.pl {command} --output out.parquet", 1))
            self.tool(f"a.pd b.pd {command} --output out.parquet")
            self.assertEqual(pd.read_parquet("out.parquet").c.nunique(), 200)

    def test_geo_stays_true(self):
        pq.write_table(points(0), "a.parquet")
        pq.write_table(points(5.5, geometry_types=["Point Z"]), "b.parquet")
        pq.write_table(points(1, crs={"id": {"authority": "EPSG", "code": 3857}}), "mercator.parquet")
        pq.write_table(points(1).replace_schema_metadata(), "bytes.parquet")
        self.tool("a.parquet b.parquet concat --output out.parquet")
        for entries in (pq.read_metadata("out.parquet").metadata, pq.read_schema("out.parquet").metadata):
            column = json.loads(entries[b"geo"])["columns"]["g"]
            self.assertEqual((column["bbox"], column["geometry_types"]), ([0, 0, 5.5, 5.5], ["Point", "Point Z"]))
        streamed = json.loads(self.stream("a.parquet b.parquet").schema.metadata[b"geo"])
        self.assertEqual(streamed["columns"]["g"]["bbox"], [0, 0, 5.5, 5.5])
        self.assertIn("EPSG:3857", self.messages("a.parquet mercator.parquet rewrite --output out.parquet", 1))
        self.assertIn("no shapes", self.messages("a.parquet bytes.parquet rewrite --output out.parquet", 1))

    def test_pandas_keeps_its_types_and_index(self):
        frame = pd.DataFrame({"x": pd.array([1, None, 2**60 + 1, 4], "Int64")}, index=pd.RangeIndex(10, 18, 2))
        frame[:3].to_parquet("a.parquet")
        frame[3:].astype("int64").to_parquet("b.parquet")
        self.tool("a.parquet b.parquet concat --output out.parquet")
        pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), frame)
        self.tool("b.parquet a.parquet rewrite --output out.parquet")
        turned = pd.concat([frame[3:], frame[:3]])
        pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), turned)

    def test_arrow_types_loosen_to_fit_every_input(self):
        def table(items, zone, nullable):
            fields = [("v", items), ("t", pa.timestamp("ms", zone)), ("d", pa.duration("s"))]
            schema = pa.schema([*fields, pa.field("n", pa.int8(), nullable)])
            return pa.table([[[1, 2] + [3] * nullable], [0], [7], [None if nullable else 1]], schema=schema)

        pq.write_table(table(pa.list_(pa.int8(), 2), "Europe/Oslo", False), "a.parquet")
        pq.write_table(table(pa.list_(pa.int8()), "Asia/Tokyo", True), "b.parquet")
        self.assertIn("column t loses its time zone", self.messages("a.parquet b.parquet rewrite -o out.parquet"))
        expected = READERS["pyarrow"]("a.parquet") + READERS["pyarrow"]("b.parquet")
        self.assertEqual(self.stream("a.parquet b.parquet").to_pylist(), expected)
        self.assertEqual(READERS["pyarrow"]("out.parquet"), expected)
        self.assertEqual(READERS["Polars"]("out.parquet"), expected)

    def test_units_must_agree_in_every_format(self):
        for unit in ("s", "ms"):
            pq.write_table(pa.table({"wait": pa.array([[2]], pa.list_(pa.duration(unit)))}), f"{unit}.parquet")
        for command in ("cat", "cat --format jsonl", "cat --format arrow", "concat --output -"):
            done = self.tool(f"s.parquet ms.parquet {command}", 1)
            self.assertEqual(done.stdout, b"")
            self.assertIn(b"ms.parquet: column wait is duration(millis), but in s.parquet", done.stderr)

    def test_null_arrays_of_duckdb_read(self):
        for values in (
            "([1, 2]::int[2]), (null), (null), ([3, null])",
            "(null::int[2][2]), ([null, [3, 4]])",
            "({'a': [1, 2]::int[2], 'b': 1}), (null), ({'a': null, 'b': 2})",
            "([[1, 2], null]::int[2][]), (null), ([])",
            "([[1], []]::int[][2]), (null)",
        ):
            duckdb.sql(f"copy (from (values {values}) t(c)) to 'in.parquet'")
            expected = READERS["DuckDB"]("in.parquet")
            self.assertEqual(self.stream("in.parquet").to_pylist(), expected)
            self.assertEqual(self.stream("in.parquet --reverse").to_pylist(), expected[::-1])

    def test_an_unknown_arrow_type_costs_only_its_leaf(self):
        frame = pl.DataFrame({"big": pl.Series([1], dtype=pl.Int128), "wait": pl.Series([5], dtype=pl.Duration("ms"))})
        frame.with_columns(both=pl.struct("big", "wait")).write_parquet("in.parquet")
        schema = self.stream("in.parquet").schema
        self.assertEqual([schema.field("wait").type, schema.field("both").type[1].type], [pa.duration("ms")] * 2)

    def test_text_as_bytes_is_rewritten_as_bytes(self):
        latin = pa.array(["Besançon".encode("latin-1")]).view(pa.string())
        pq.write_table(pa.table({"s": latin}), "in.parquet")
        self.assertIn("--string-as-binary", self.messages("in.parquet rewrite --output out.parquet", 1))
        self.tool("in.parquet rewrite --output out.parquet --string-as-binary")
        for read in READERS.values():
            self.assertEqual(read("out.parquet"), [{"s": b"Besan\xe7on"}])

    def test_a_projected_rewrite_keeps_what_is_said_of_the_rest(self):
        frame = grades(["high", "low", "low"]).assign(wait=pd.to_timedelta([1, 2, 3], "s"), gone=[3, 2, 1])
        frame["at"] = pd.to_datetime([0, 1, 2], unit="s", utc=True).tz_convert("Asia/Tokyo")
        frame.index = pd.RangeIndex(10, 13)
        frame.to_parquet("in.parquet")
        self.tool("in.parquet rewrite -o out.parquet --columns g,wait,at")
        pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), frame.drop(columns="gone"))
        self.tool("in.parquet rewrite -o out.parquet --sort-by gone")
        pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), frame.iloc[::-1])

    def test_a_union_keeps_the_arrow_types_of_each_file(self):
        when = datetime.fromisoformat("2020-01-01T00:00:00Z")
        old = {"n": pa.array([1], pa.int8()), "at": pa.array([when], pa.timestamp("ms", "Asia/Tokyo"))}
        new = {
            "wait": pa.array([5], pa.duration("s")),
            "n": [2],
            "at": pa.array([when], pa.timestamp("us", "Asia/Tokyo")),
        }
        new["s"] = pa.array([{"tags": ["a"]}], pa.struct({"tags": pa.large_list(pa.large_string())}))
        tables = [pa.table(old), pa.table(new)]
        for year, table in enumerate(tables):
            Path(f"t/year={year}").mkdir(parents=True)
            pq.write_table(table, f"t/year={year}/a.parquet")
        expected = pa.concat_tables(tables, promote_options="permissive").append_column("year", [[0, 1]])
        self.tool("t --hive --union-by-name rewrite -o out.parquet")
        for found in pq.read_table("out.parquet"), self.stream("t --hive --union-by-name"):
            self.assertEqual(found.to_pylist(), expected.to_pylist())
            self.assertEqual(found.schema.types[:3], expected.schema.types[:3])
        for read in READERS.values():
            self.assertEqual([row["n"] for row in read("out.parquet")], [1, 2])

    def test_a_filter_takes_back_what_geo_says_of_all_rows(self):
        pq.write_table(points(1.0).append_column("n", [[1]]), "in.parquet")
        self.assertIn("the bbox of column g", self.messages("in.parquet rewrite -o out.parquet --where n=2"))
        geo = json.loads(pq.read_table("out.parquet").schema.metadata[b"geo"])
        self.assertEqual(geo["columns"], {"g": {"encoding": "WKB", "geometry_types": []}})
        self.tool("in.parquet rewrite -o out.parquet --columns n")
        self.assertEqual(READERS["DuckDB"]("out.parquet"), [{"n": 1}])
        self.assertFalse(pq.read_table("out.parquet").schema.metadata)

    def test_a_union_keeps_nullable_integers_exact_for_pandas(self):
        pd.DataFrame({"n": pd.array([None], "Int32")}).to_parquet("a.parquet")
        pd.DataFrame({name: pd.array([2**60 + 1], "Int64") for name in "nm"}).to_parquet("b.parquet")
        self.tool("a.parquet b.parquet --union-by-name rewrite -o out.parquet")
        expected = pd.DataFrame({name: pd.array([None, 2**60 + 1], "Int64") for name in "nm"})
        pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), expected)

    def test_field_ids_do_not_hide_a_reference_system(self):
        for number, crs in enumerate([4326, 3857]):
            table = points(1.0, crs={"id": {"authority": "EPSG", "code": crs}})
            field = table.field("g").with_metadata({"PARQUET:field_id": str(number)})
            pq.write_table(table.cast(table.schema.set(0, field)), f"{number}.parquet")
        self.assertIn("EPSG:3857", self.messages("0.parquet 1.parquet --union-by-name rewrite -o out.parquet", 1))

    def test_a_part_of_an_extension_type_is_plain_only_if_asked(self):
        extension = {"ARROW:extension:name": "arrow.variable_shape_tensor", "ARROW:extension:metadata": "{}"}
        storage = pa.struct({"data": pa.list_(pa.int8()), "shape": pa.list_(pa.int32(), 1)})
        schema = pa.schema([pa.field("v", storage, metadata=extension)])
        pq.write_table(pa.table({"v": [{"data": [7], "shape": [1]}]}, schema), "in.parquet")
        line = "in.parquet rewrite -o out.parquet --columns v.shape"
        self.assertIn("extension type", self.messages(line, 1))
        self.tool(f"{line} --remove-metadata ARROW:schema")
        self.assertEqual(READERS["pyarrow"]("out.parquet"), [{"v": {"shape": [1]}}])

    def test_edited_metadata_shows_in_arrow(self):
        pq.write_table(pa.table({"n": [1]}, metadata={"a": "1", "b": "2"}), "in.parquet")
        self.tool("in.parquet rewrite -o out.parquet --set-metadata a=3 --set-metadata c=4 --remove-metadata b")
        self.assertEqual(pq.read_table("out.parquet").schema.metadata, {b"a": b"3", b"c": b"4"})

    def test_pandas_follows_renames_casts_and_partitions(self):
        frame = grades(["low", "high", "low"]).assign(
            n=pd.array([1, None, 3], "Int64"),
            at=pd.date_range("2024-01-01", periods=3, tz="Europe/Oslo", unit="ns"),
            k=["a", "a", "b"],
        )
        frame.index = pd.RangeIndex(10, 13, name="row")
        frame.to_parquet("in.parquet")
        edits = "--rename g=grade --rename n=count --cast n=int8 --cast at=timestamp(us)"
        self.tool(f"in.parquet rewrite -o out {edits} --partition-by k")
        expected = frame.rename(columns={"g": "grade", "n": "count"}).astype(
            {"count": "Int8", "at": "datetime64[us, Europe/Oslo]", "k": "category"}
        )
        pd.testing.assert_frame_equal(pd.read_parquet("out"), expected, check_index_type=False)

    def test_pandas_reads_a_renamed_number_and_its_index_is_not_compared(self):
        pd.DataFrame({0: [2, 1], 1: [3, 4]}, index=pd.RangeIndex(10, 12)).to_parquet("in.parquet")
        self.tool("in.parquet rewrite -o out.parquet --rename 0=a --rename 1=b")
        self.assertEqual(pd.read_parquet("out.parquet").to_dict("list"), {"a": [2, 1], "b": [3, 4]})
        pq.write_table(pa.table({"a": [1, 2], "b": [4, 3]}), "plain.parquet")
        self.tool("out.parquet plain.parquet diff --sort-by a")

    def test_what_would_lose_its_meaning_is_refused(self):
        keys = pa.array([[("1", 1), ("01", 2)]], pa.map_(pa.string(), pa.int8()))
        pq.write_table(pa.table({"m": keys, "d": pa.array([1], pa.duration("s")), "j": ["1"]}), "in.parquet")
        self.assertIn("two could become one", self.messages("in.parquet rewrite -o out --cast m.key=int8", 2))
        self.assertIn("duration", self.messages("in.parquet rewrite -o out --partition-by d", 2))
        self.tool("in.parquet rewrite -o variant.parquet --json-to-variant j")
        self.tool("variant.parquet variant.parquet diff --sort-by d")
        self.assertIn(b"a Variant only in", self.tool("in.parquet variant.parquet diff", 1).stdout)

    def test_int96_becomes_a_timestamp(self):
        times = pa.table({"at": pa.array([datetime(9999, 12, 31), None], pa.timestamp("us"))})
        pq.write_table(times, "in.parquet", use_deprecated_int96_timestamps=True)
        self.tool("in.parquet rewrite -o out.parquet --cast at=timestamp(us)")
        self.assertEqual(pq.read_table("out.parquet"), times)

    def test_peers_read_any_partition_value(self):
        values = ["São Paulo", "a/b", "..", "x=y", "100%", "NULL", "a+b c", None]
        pq.write_table(pa.table({"id": range(len(values)), "k": values}), "in.parquet")
        self.tool("in.parquet rewrite -o out --partition-by k")
        for rows in (
            pq.read_table(
                "out", partitioning=ds.partitioning(pa.schema({"k": pa.string()}), flavor="hive")
            ).to_pylist(),
            duckdb.sql("FROM 'out/*/*.parquet'").to_arrow_table().to_pylist(),
            READERS["Polars"]("out"),
        ):
            self.assertEqual([row["k"] for row in sorted(rows, key=lambda row: row["id"])], values)

    def test_what_peers_export_is_imported(self):
        frame = pl.DataFrame(
            {
                "n": [2**62, None],
                "x": [0.1 + 0.2, 1e-7],
                "s": ['a,"b"\n', ""],
                "at": [datetime(2024, 1, 2, 3, 4, 5, 6), None],
            }
        )
        frame.write_csv("polars.csv")
        frame.write_ndjson("polars.jsonl")
        frame.write_ipc("polars.arrow", compression="zstd")
        feather.write_feather(frame.to_arrow(), "pyarrow.feather", compression="lz4")
        duckdb.from_arrow(frame.to_arrow()).write_csv("duckdb.csv")
        for name in ("polars.csv", "polars.jsonl", "polars.arrow", "pyarrow.feather", "duckdb.csv"):
            self.tool(f"{name} import -o out.parquet")
            self.assertEqual(READERS["Polars"]("out.parquet"), frame.to_dicts(), name)

    def test_pyarrow_reads_typed_rows(self):
        subprocess.run([Path(TOOL).parent / "examples/typed_rows"], env={"TMPDIR": "."}, check=True)
        order = {"id": 1, "note": None, "prices": [19.5, 4.0], "to": {"city": "Oslo", "floor": 3}}
        self.assertEqual(READERS["pyarrow"]("orders.parquet"), [order])


if __name__ == "__main__":
    unittest.main()
