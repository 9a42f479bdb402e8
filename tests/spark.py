"""Pass a table between Spark and `parquet-tools`, and query both copies: `spark.py TOOL FOLDER`.

FOLDER has the compiled `KeyService`, and the encrypted files that the Rust tests write.
"""

import itertools
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from pyspark.sql import SparkSession

ROWS = 60_000
COLUMNS = [
    "id",
    "int(id * 7919 % 60000 * 2) AS scattered",
    "if(id % 11 = 0, NULL, concat('naïve ', lpad(id div 10, 5, '0'))) AS name",
    "cast((id - 30000) / 100 AS decimal(20, 2)) AS price",
    "if(id = 777, double('NaN'), id / 4 - 100) AS score",
    "date_add(date'1960-01-01', int(id div 4)) AS day",
    "timestamp_seconds(id * 3600) AS moment",
    "if(id % 5 = 0, NULL, array(named_struct('k', id, 'tags', array('a', NULL)))) AS items",
    "map('k', id % 3) AS attributes",
]
# Each condition, the ids that meet it, and the most rows that Spark should have to decode.
QUERIES = [
    ("id = 31234", [31234], 1000),
    ("scattered = 15838", [1], 20_000),
    ("scattered = 15839", [], 0),
    ("name = 'naïve 00001'", [10, *range(12, 20)], 1000),
    ("price BETWEEN -0.01 AND 0.01", [29999, 30000, 30001], 2000),
    ("score < -99.6", [0, 1], ROWS),
    ("score > 1e9", [777], ROWS),
    ("day = '1960-01-02'", [4, 5, 6, 7], 1000),
    ("name IS NULL AND id < 12", [0, 11], 1000),
]


def tool(*arguments):
    return subprocess.run([sys.argv[1], *map(str, arguments)], check=True, stdout=subprocess.PIPE, text=True).stdout


def decoded_rows(query):
    scan = query._jdf.queryExecution().executedPlan().collectLeaves().head()
    return scan.metrics().apply("numOutputRows").value()


def check_encryption(spark, folder):
    rows = [
        {"id": n, "secret": None if n % 7 == 3 else f"confidential {n:03}", "even": n * 77 % 600 * 2}
        for n in range(600)
    ]
    keyed = {
        "parquet.crypto.factory.class": "org.apache.parquet.crypto.keytools.PropertiesDrivenCryptoFactory",
        "parquet.encryption.kms.client.class": "KeyService",
    }
    ours = sorted(Path(sys.argv[2], "encrypted").glob("*-V1.parquet"))
    assert ours
    for path in ours:
        table = spark.read.options(**keyed).parquet(str(path))
        assert [row.asDict() for row in table.collect()] == rows, path
        # The page index decides the first, and only the bloom filter the second.
        for condition, found, most in ("secret = 'confidential 450'", 1, 100), ("even = 601", 0, 0):
            query = table.where(condition)
            assert (len(query.collect()), decoded_rows(query)) == (found, most), (path, condition)

    keys = folder / "keys.json"
    keys.write_text(json.dumps({"keys": {name: (name * 16)[:16].encode().hex() for name in ("footer", "secret")}}))
    both = ("false", "true")
    modes = itertools.product(("AES_GCM_V1", "AES_GCM_CTR_V1"), both, both, ("v1", "v2"))
    for number, (algorithm, is_plaintext, wraps_twice, version) in enumerate(modes):
        options = {
            "encryption.footer.key": "footer",
            "encryption.column.keys": "secret:secret,even",
            "encryption.algorithm": algorithm,
            "encryption.plaintext.footer": is_plaintext,
            "encryption.double.wrapping": wraps_twice,
            "encryption.data.key.length.bits": (128, 192, 256)[number % 3],
            "writer.version": version,
            "page.row.count.limit": 100,
            "bloom.filter.enabled#even": "true",
            "bloom.filter.expected.ndv#even": 1000,
        }
        writer = table.write.options(**keyed, **{f"parquet.{name}": value for name, value in options.items()})
        writer.parquet(str(theirs := folder / f"encrypted-{number}"))
        tool("verify", theirs, "--keys", keys)
        found = tool("cat", theirs, "--keys", keys, "--format", "jsonl").splitlines()
        assert list(map(json.loads, found)) == rows, options
        metrics = json.loads(tool("scan", theirs, "--keys", keys, "--json", "--where", "even = 601"))
        assert metrics["row_groups_pruned_by"]["bloom_filter"] == 1, metrics


def main(folder):
    settings = {
        "driver.extraClassPath": sys.argv[2],
        "ui.enabled": "false",
        "driver.host": "127.0.0.1",
        "sql.warehouse.dir": str(folder),
        "sql.adaptive.enabled": "false",
    }
    spark = SparkSession.builder.master("local[2]").config(
        map={f"spark.{key}": value for key, value in settings.items()}
    )
    spark = spark.getOrCreate()
    table = spark.range(ROWS, numPartitions=1).selectExpr(*COLUMNS)
    options = {"parquet.bloom.filter.enabled#scattered": "true", "parquet.page.row.count.limit": "1000"}
    table.write.options(**options).parquet(str(theirs := folder / "spark"))
    tool("verify", theirs)
    rows = [json.loads(line) for line in tool("cat", theirs, "--format", "jsonl", "--limit", "2").splitlines()]
    assert rows[1] == {
        "id": 1,
        "scattered": 15838,
        "name": "naïve 00000",
        "price": "-299.99",
        "score": -99.75,
        "day": "1960-01-01",
        "moment": "1970-01-01T01:00:00",
        "items": [{"k": 1, "tags": ["a", None]}],
        "attributes": [{"key": "k", "value": 1}],
    }, rows[1]
    for condition, ids, _ in QUERIES:
        found = tool("cat", theirs, "--format", "csv", "--columns", "id", "--where", condition).split()[1:]
        assert list(map(int, found)) == ids, condition

    expected = repr(table.collect())
    for index, settings in enumerate(
        [[], ["--page-version", 2, "--smallest"], ["--compression", "snappy", "--no-dictionary"]]
    ):
        ours = folder / f"{index}.parquet"
        tool(
            "rewrite",
            theirs,
            "-o",
            ours,
            "--row-group-rows",
            20_000,
            "--page-rows",
            1000,
            "--bloom-filter",
            "scattered",
            *settings,
        )
        assert repr(spark.read.parquet(str(ours)).orderBy("id").collect()) == expected
        for condition, ids, most in QUERIES:
            query = spark.read.parquet(str(ours)).where(condition)
            assert sorted(row.id for row in query.collect()) == ids, condition
            assert decoded_rows(query) <= most, (condition, decoded_rows(query))
    check_encryption(spark, folder)
    print(f"Spark {spark.version} and marquetry read each other's files, and prune them to the same rows")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
