"""describe.py FILE: print the types, metadata and values that pyarrow reads."""
import sys

import pyarrow.parquet as pq

table = pq.read_table(sys.argv[1], page_checksum_verification=True)
for field, values in zip(table.schema, table.columns):
    print(field.name, field.type, "null" if field.nullable else "not null", ascii(values.to_pylist()))
print(sorted(pq.read_metadata(sys.argv[1]).metadata.items()))
