"""Encrypted files, to and from pyarrow and DuckDB: python tests/encryption.py TOOL FOLDER

FOLDER is where the Rust tests have written theirs.
"""

import base64
import itertools
import json
import os
import subprocess
import sys
import tempfile
import unittest
from contextlib import chdir
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pyarrow.parquet.encryption as pe
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

TOOL, FOLDER = sys.argv.pop(1), Path(sys.argv.pop(1))
KEYS = {name: (name * 16)[:16].encode() for name in ("footer", "secret", "even")}
ROWS = [
    {"id": n, "secret": None if n % 7 == 3 else f"confidential {n:03}", "even": n * 77 % 600 * 2} for n in range(600)
]
TABLE = pa.Table.from_pylist(ROWS)
ALGORITHMS = ("AES_GCM_V1", "AES_GCM_CTR_V1")
BOTH = (False, True)


class KeyService(pe.KmsClient):
    def __init__(self, _config):
        super().__init__()

    def wrap_key(self, key, master):
        nonce = os.urandom(12)
        return base64.b64encode(nonce + AESGCM(KEYS[master]).encrypt(nonce, key, master.encode()))

    def unwrap_key(self, wrapped, master):
        sealed = base64.b64decode(wrapped)
        return AESGCM(KEYS[master]).decrypt(sealed[:12], sealed[12:], master.encode())


def tool(*words):
    return subprocess.run([TOOL, *words], stdout=subprocess.PIPE, check=True).stdout


def keys_file(keys=KEYS, **settings):
    Path("keys.json").write_text(json.dumps({"keys": {name: key.hex() for name, key in keys.items()}, **settings}))
    return "keys.json"


class Encryption(unittest.TestCase):
    def setUp(self):
        self.enterContext(chdir(self.enterContext(tempfile.TemporaryDirectory())))

    def assert_we_read(self, path, keys):
        def rows(*more):
            return [
                json.loads(line) for line in tool(path, "--keys", keys, "cat", "--format", "jsonl", *more).splitlines()
            ]

        self.assertEqual(rows(), ROWS)
        self.assertEqual(rows("--where", "secret = 'confidential 450'"), [ROWS[450]])
        tool(path, "--keys", keys, "verify")

    def test_pyarrow_unwraps_our_keys(self):
        paths = sorted((FOLDER / "encrypted").glob("*.parquet"))
        self.assertEqual(len(paths), 16)
        for path in paths:
            with self.subTest(path.name):
                properties = pe.CryptoFactory(KeyService).file_decryption_properties(
                    pe.KmsConnectionConfig(), parquet_file_path=str(path)
                )
                file = pq.ParquetFile(path, decryption_properties=properties, page_checksum_verification=True)
                self.assertEqual(file.read().to_pylist(), ROWS)

    def test_pyarrow_reads_the_tools_wrapped_keys(self):
        pq.write_table(TABLE, "in.parquet")
        for is_plaintext in BOTH:
            keys = keys_file(
                footer="footer", columns={"secret": "secret"}, wrap_keys=True, plaintext_footer=is_plaintext
            )
            tool("in.parquet", "rewrite", "-o", "ours.parquet", "--encrypt-with", keys)
            properties = pe.CryptoFactory(KeyService).file_decryption_properties(
                pe.KmsConnectionConfig(), pe.DecryptionConfiguration()
            )
            self.assertEqual(pq.ParquetFile("ours.parquet", decryption_properties=properties).read(), TABLE)

    def test_we_unwrap_pyarrows_keys(self):
        for number, settings in enumerate(itertools.product(ALGORITHMS, BOTH, BOTH, BOTH)):
            with self.subTest(settings):
                algorithm, is_plaintext, wraps_twice, is_internal = settings
                configuration = pe.EncryptionConfiguration(
                    "footer",
                    column_keys={"secret": ["secret"], "even": ["even"]},
                    encryption_algorithm=algorithm,
                    plaintext_footer=is_plaintext,
                    double_wrapping=wraps_twice,
                    internal_key_material=is_internal,
                    data_key_length_bits=(128, 192, 256)[number % 3],
                )
                path = os.path.abspath(f"{number}.parquet")
                properties = pe.CryptoFactory(KeyService).file_encryption_properties(
                    pe.KmsConnectionConfig(), configuration, parquet_file_path=path
                )
                pq.write_table(
                    TABLE,
                    path,
                    encryption_properties=properties,
                    row_group_size=300,
                    max_rows_per_page=100,
                    write_page_index=True,
                    write_page_checksum=number % 5 == 0,
                    data_page_version="2.0" if number % 3 else "1.0",
                )
                self.assert_we_read(path, keys_file())

    def test_one_key_and_a_prefix_pass_both_ways(self):
        for algorithm, is_plaintext, size in itertools.product(ALGORITHMS, BOTH, (16, 24, 32)):
            with self.subTest((algorithm, is_plaintext, size)):
                key = bytes(range(size))
                properties = pe.create_encryption_properties(
                    key,
                    encryption_algorithm=algorithm,
                    plaintext_footer=is_plaintext,
                    aad_prefix=b"part-1",
                    store_aad_prefix=size == 16,
                )
                pq.write_table(TABLE, "theirs.parquet", encryption_properties=properties)
                keys = keys_file(
                    {"k": key}, footer="k", aad_prefix="part-1", algorithm=algorithm, plaintext_footer=is_plaintext
                )
                self.assert_we_read("theirs.parquet", keys)
                tool("theirs.parquet", "--keys", keys, "rewrite", "-o", "ours.parquet", "--encrypt-with", keys)
                properties = pe.create_decryption_properties(key, aad_prefix=b"part-1")
                self.assertEqual(pq.ParquetFile("ours.parquet", decryption_properties=properties).read(), TABLE)

    def test_plain_columns_under_a_plaintext_footer_need_no_key(self):
        pq.write_table(TABLE, "in.parquet")
        keys = keys_file(footer="footer", columns={"secret": "secret"}, plain=["id", "even"], plaintext_footer=True)
        tool("in.parquet", "rewrite", "-o", "ours.parquet", "--encrypt-with", keys)
        self.assertEqual(pq.read_table("ours.parquet", columns=["id", "even"]), TABLE.drop_columns("secret"))

    def test_duckdb_passes_both_ways(self):
        database = duckdb.connect()
        database.register("t", TABLE)
        # Its writer otherwise wants an extension from the network.
        database.sql("SET force_mbedtls_unsafe = 'true'")
        database.sql(f"PRAGMA add_parquet_key('k', '{KEYS['footer'].decode()}')")
        database.sql("COPY t TO 'theirs.parquet' (ENCRYPTION_CONFIG {footer_key: 'k'})")
        keys = keys_file(footer="footer")
        self.assert_we_read("theirs.parquet", keys)
        tool("theirs.parquet", "--keys", keys, "rewrite", "-o", "ours.parquet", "--encrypt-with", keys)
        found = database.sql("FROM read_parquet('ours.parquet', encryption_config = {footer_key: 'k'})")
        self.assertEqual(found.to_arrow_table().to_pylist(), ROWS)


if __name__ == "__main__":
    unittest.main()
