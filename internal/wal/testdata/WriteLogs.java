import java.io.BufferedOutputStream;
import java.io.DataOutputStream;
import java.io.FileOutputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hbase.ArrayBackedTag;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.KeyValue;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.Tag;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.hbase.wal.FSHLogProvider;
import org.apache.hadoop.hbase.wal.WAL;
import org.apache.hadoop.hbase.wal.WALEdit;
import org.apache.hadoop.hbase.wal.WALKeyImpl;
import org.apache.hadoop.hbase.wal.WALProvider;

/**
 * WriteLogs DIR COUNT SETTING... writes the same entries with HBase's writer, into DIR/SETTING for
 * each of plain, names, tags, recovered.edits/1 and the values' algorithms. DIR/want describes them.
 */
public final class WriteLogs {
  public static void main(String[] args) throws Exception {
    List<WAL.Entry> entries = entries(Integer.parseInt(args[1]));
    try (DataOutputStream want = new DataOutputStream(new BufferedOutputStream(new FileOutputStream(args[0] + "/want")))) {
      for (WAL.Entry entry : entries) {
        want.write(entry.getKey().getTableName().getName());
        want.write(entry.getKey().getEncodedRegionName());
        want.writeLong(entry.getKey().getSequenceId());
        want.writeLong(entry.getKey().getWriteTime());
        for (Cell cell : entry.getEdit().getCells()) {
          KeyValue.oswrite((KeyValue) cell, want, true);
        }
      }
    }
    for (String setting : List.of(args).subList(2, args.length)) {
      Configuration conf = HBaseConfiguration.create();
      conf.setBoolean("hbase.unsafe.stream.capability.enforce", false);
      conf.set("hbase.io.compress.snappy.codec", "org.apache.hadoop.hbase.io.compress.xerial.SnappyCodec");
      conf.set("hbase.io.compress.zstd.codec", "org.apache.hadoop.hbase.io.compress.zstd.ZstdCodec");
      conf.setBoolean("hbase.regionserver.wal.enablecompression", !setting.equals("plain"));
      conf.setBoolean("hbase.regionserver.wal.tags.enablecompression", !setting.equals("names"));
      boolean values = !List.of("plain", "names", "tags", "recovered.edits/1").contains(setting);
      conf.setBoolean("hbase.regionserver.wal.value.enablecompression", values);
      conf.set("hbase.regionserver.wal.value.compression.type", values ? setting : "gz");
      FileSystem fs = FileSystem.getLocal(conf);
      fs.mkdirs(new Path(args[0], setting).getParent());
      try (WALProvider.Writer writer = FSHLogProvider.createWriter(conf, fs, new Path(args[0], setting), true)) {
        for (WAL.Entry entry : entries) {
          writer.append(entry);
        }
      }
    }
    System.exit(0);
  }

  /** The names outnumber their dictionaries' slots if there are enough entries, and come back. */
  private static List<WAL.Entry> entries(int count) {
    Random random = new Random(1);
    KeyValue.Type[] markers = {KeyValue.Type.Delete, KeyValue.Type.DeleteColumn, KeyValue.Type.DeleteFamily, KeyValue.Type.DeleteFamilyVersion};
    List<WAL.Entry> entries = new ArrayList<>();
    for (int i = 0; i < count; i++) {
      TreeMap<byte[], Integer> scopes = new TreeMap<>(Bytes.BYTES_COMPARATOR);
      if (i % 3 == 0) {
        scopes.put(Bytes.toBytes("f" + random.nextInt(200)), 1);
      }
      WALKeyImpl key = new WALKeyImpl(Bytes.toBytes("region" + random.nextInt(3)), TableName.valueOf(i % 5 == 0 ? "ns:t" : "t"),
          1_700_000_000_000L + i, null, scopes, i % 4 == 0 ? Map.of("who", Bytes.toBytes("user" + i % 7)) : null);
      WALEdit edit = new WALEdit();
      for (int cells = i % 100 == 9 ? 0 : 1 + i % 2; cells > 0; cells--) {
        int name = random.nextInt(8) == 0 ? random.nextInt(i + 1) : i;
        byte[] value = new byte[i == 1000 || i == 1001 ? 700_000 : random.nextInt(20)];
        if (i % 2 == 0) {
          random.nextBytes(value);
        }
        List<Tag> tags = List.of(new ArrayBackedTag((byte) 8, Bytes.toBytes((long) name)), new ArrayBackedTag((byte) 70, "x"));
        edit.add(new KeyValue(Bytes.toBytes("row" + name), Bytes.toBytes("f" + random.nextInt(200)),
            Bytes.toBytes(i % 11 == 0 ? "" : "q" + random.nextInt(200)), random.nextLong() >>> 1,
            i % 7 == 0 ? markers[i % 4] : KeyValue.Type.Put, value, i % 10 == 3 ? List.<Tag>of() : tags));
      }
      entries.add(new WAL.Entry(key, edit));
    }
    return entries;
  }
}
