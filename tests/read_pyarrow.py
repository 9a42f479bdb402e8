"""Read what our writer made of the matrix with pyarrow: `read_pyarrow.py FOLDER`.

The integration tests rewrite one file of each table in FOLDER/pyarrow into FOLDER/written, in every
encoding, codec and page version. Each must give the same table, and statistics that its data has.
"""

import math
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq


def leaves(array):
    """Each leaf's values that are not null."""
    array = array.drop_null()
    if pa.types.is_struct(array.type):
        return [leaf for member in array.flatten() for leaf in leaves(member)]
    if pa.types.is_map(array.type):
        return leaves(array.cast(pa.list_(array.type.field(0))))
    return leaves(array.flatten()) if pa.types.is_list(array.type) else [array]


def comparable(array):
    """NaN would differ from itself, and Python has no nanoseconds."""
    if pa.types.is_temporal(array.type):
        return array.view(pa.int32() if array.type.bit_width == 32 else pa.int64())
    return array


def rows(table):
    return repr([comparable(column.combine_chunks()).to_pylist() for column in table.columns])


def check_statistics(chunk, values):
    statistics, place = chunk.statistics, chunk.path_in_schema
    assert statistics.null_count == chunk.num_values - len(values), place
    if pa.types.is_floating(values.type) and pc.any(pc.is_nan(values)).as_py():
        assert not statistics.has_min_max, place
        return
    assert statistics.has_min_max == (len(values) > 0), place
    if len(values) > 0:
        is_raw = pa.types.is_temporal(values.type)
        low, high = (statistics.min_raw, statistics.max_raw) if is_raw else (statistics.min, statistics.max)
        least, greatest = (end.as_py() for end in pc.min_max(comparable(values)).values())
        for bound, value in (low, least), (high, greatest):
            is_shortened = isinstance(value, str) and len(value.encode()) > 64
            assert bound == value or is_shortened and bound[:-1] == value[: len(bound) - 1], place
        assert low <= least and greatest <= high, place
        assert low != 0 or not isinstance(low, float) or math.copysign(1, low) < 0, place


def main():
    folder = Path(sys.argv[1])
    written, expected = sorted((folder / "written").glob("*.parquet")), {}
    written = [path for path in written if ".13-" not in path.name]  # ALP and the total order
    assert written, "the integration tests have written nothing"
    for path in written:
        stem, file = path.name.split(".")[0], pq.ParquetFile(path, page_checksum_verification=True)
        if stem not in expected:
            original = pq.read_table(max((folder / "pyarrow").glob(f"{stem}.dictionary-*-v1.parquet")))
            expected[stem] = original.schema, rows(original)
        assert (file.schema_arrow, rows(file.read())) == expected[stem], path
        for index in range(file.num_row_groups):
            columns = file.read_row_group(index).columns
            for leaf, values in enumerate(leaf for column in columns for leaf in leaves(column.combine_chunks())):
                check_statistics(file.metadata.row_group(index).column(leaf), values)
    print(f"pyarrow read {len(written)} files")


if __name__ == "__main__":
    main()
