"""rewrite.py STYLE IN OUT: write a Parquet file again with pyarrow."""
import sys

import pyarrow as pa
import pyarrow.parquet as pq

style, source, target = sys.argv[1:]
table = pq.read_table(source).replace_schema_metadata(None)
options = {"store_schema": False, "write_statistics": style == "default"}


def encodings(for_bytes, for_integers):
    def of(kind):
        if pa.types.is_integer(kind):
            return for_integers
        if pa.types.is_floating(kind):
            return "BYTE_STREAM_SPLIT"
        return "RLE" if pa.types.is_boolean(kind) else for_bytes

    return {"use_dictionary": False, "column_encoding": {f.name: of(f.type) for f in table.schema}}


if style == "dictionary":
    options.update(compression="none", version="1.0", row_group_size=1000)
elif style == "delta":
    options.update(encodings("DELTA_BYTE_ARRAY", "DELTA_BINARY_PACKED"), compression="none", data_page_version="2.0")
elif style == "length":
    options.update(encodings("DELTA_LENGTH_BYTE_ARRAY", "BYTE_STREAM_SPLIT"), compression="zstd", data_page_version="2.0")
elif style in ("gzip", "lz4"):
    options.update(compression=style, data_page_size=1000, dictionary_pagesize_limit=1000, write_page_checksum=True)
elif style in ("decimal", "small-decimal"):
    at = table.schema.get_field_index("d:decimal")
    table = table.set_column(at, "d:decimal", table[at].cast(pa.decimal128(9, 2)))
    options.update(store_decimal_as_integer=style == "small-decimal")
pq.write_table(table.select(table.column_names[::-1]), target, **options)
