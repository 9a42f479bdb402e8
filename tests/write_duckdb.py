"""Remakes the manual's files of shapes and Variants, from the top of the checkout: python tests/write_duckdb.py"""

import duckdb

PLACES = """
    SELECT name, shape::GEOMETRY AS shape FROM (VALUES
        ('Paris', 'POINT (2.35 48.86)'),
        ('a summit', 'POINT Z (6.86 45.83 4806)'),
        ('a road', 'LINESTRING (4.9 52.37, 4.48 51.92, 4.4 51.22)'),
        ('a park', 'MULTIPOLYGON (((10 50, 11 50, 11 51, 10 50), (10.6 50.2, 10.8 50.2, 10.8 50.4, 10.6 50.2)))'),
        ('a harbour', 'GEOMETRYCOLLECTION (POINT (9.97 53.54), LINESTRING EMPTY)'),
        ('nowhere', NULL)
    ) AS places(name, shape)
"""

EVENTS = """
    SELECT id, event::JSON::VARIANT AS event FROM (VALUES
        (1, '{"kind": "click", "user": {"id": 7, "tags": ["new", "mobile"]}}'),
        (2, '{"kind": "view", "user": {"id": 8}, "seconds": 2.5}'),
        (3, '{"kind": "click", "user": {"id": "guest"}}'),
        (4, '{"kind": "view", "user": {"id": 7, "tags": []}}')
    ) AS events(id, event)
"""

duckdb.sql(f"COPY ({EVENTS}) TO 'testdata/events.parquet'")
duckdb.sql(f"COPY ({PLACES}) TO 'testdata/places.parquet' (geoparquet_version 'V2')")
