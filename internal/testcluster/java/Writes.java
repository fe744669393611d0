import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.Callable;
import java.util.stream.IntStream;
import org.apache.hadoop.hbase.KeyValue;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.Mutation;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.util.Bytes;

/** Writes cells to a table. */
record Writes(Connection connection, TableName name) {
  private static final int BATCH_BYTES = 2 << 20;

  void write(List<Wire.Cell> cells) throws Exception {
    List<Mutation> mutations = new ArrayList<>();
    for (Wire.Cell c : cells) {
      KeyValue.Type type = c.type == 0 ? KeyValue.Type.Put : KeyValue.Type.codeToType(c.type);
      KeyValue cell = new KeyValue(c.row, Bytes.toBytes(c.family), c.qualifier, c.timestamp, type, c.value);
      if (type != KeyValue.Type.Put) {
        mutations.add(new Delete(c.row).add(cell));
      } else if (c.ttl != 0) {
        mutations.add(new Put(c.row).add(cell).setTTL(c.ttl));
      } else {
        mutations.add(new Put(c.row).add(cell));
      }
    }
    send(mutations);
  }

  void fill(Wire.Rows rows, long timestamp) throws Exception {
    byte[] family = Bytes.toBytes(rows.family);
    byte[][] qualifiers = IntStream.range(0, rows.columns).mapToObj(Writes::qualifier).toArray(byte[][]::new);
    int batchRows = (int) Math.max(1, BATCH_BYTES / (Math.max(1, rows.columns) * (rows.valueSize + 100L)));
    List<Callable<Void>> batches = new ArrayList<>();
    for (int start = 0; start < rows.count; start += batchRows) {
      int first = start;
      batches.add(() -> {
        List<Mutation> puts = new ArrayList<>();
        for (int i = first; i < Math.min(rows.count, first + batchRows); i++) {
          SplittableRandom random = new SplittableRandom((rows.seed << 32) + i);
          Put put = new Put(rowKey(i));
          for (byte[] qualifier : qualifiers) {
            put.addColumn(family, qualifier, timestamp, letters(random, rows.valueSize));
          }
          puts.add(put);
        }
        send(puts);
        return null;
      });
    }
    Fixture.inParallel(batches);
  }

  void hugeRow(byte[] row, Wire.Rows shape, long timestamp) throws Exception {
    SplittableRandom random = new SplittableRandom(shape.seed);
    byte[] value = new byte[shape.valueSize];
    for (int i = 0; i < shape.columns; i++) {
      random.nextBytes(value);
      send(List.of(new Put(row).addColumn(Bytes.toBytes(shape.family), qualifier(i), timestamp, value)));
    }
  }

  private void send(List<Mutation> mutations) throws Exception {
    try (Table table = connection.getTable(name)) {
      table.batch(mutations, new Object[mutations.size()]);
    }
  }

  /** Matches RowKey in types.go. */
  private static byte[] rowKey(int i) {
    String digits = Integer.toString(i);
    return Bytes.toBytes("row" + "0".repeat(10 - digits.length()) + digits);
  }

  private static byte[] qualifier(int i) {
    return Bytes.toBytes("c" + i);
  }

  private static byte[] letters(SplittableRandom random, int size) {
    byte[] value = new byte[size];
    random.nextBytes(value);
    for (int i = 0; i < size; i++) {
      value[i] = (byte) ('a' + (value[i] & 15));
    }
    return value;
  }
}
