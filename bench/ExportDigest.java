import java.util.TreeMap;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.io.ImmutableBytesWritable;
import org.apache.hadoop.hbase.mapreduce.ResultSerialization;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.io.SequenceFile;

/** Prints, as JSON, the test cluster's Digest of the cells in an export folder. */
public class ExportDigest {
  public static void main(String[] args) throws Exception {
    Configuration conf = HBaseConfiguration.create();
    conf.setStrings("io.serializations", conf.get("io.serializations"), ResultSerialization.class.getName());

    // Each file holds one range of keys, but their names need not follow the keys' order.
    TreeMap<byte[], Digest> byFirstRow = new TreeMap<>(Bytes.BYTES_COMPARATOR);
    for (FileStatus file : FileSystem.get(conf).listStatus(new Path(args[0]), path -> !path.getName().matches("[_.].*"))) {
      try (SequenceFile.Reader reader = new SequenceFile.Reader(conf, SequenceFile.Reader.file(file.getPath()))) {
        Digest digest = new Digest(new Wire.Scan());
        ImmutableBytesWritable key = new ImmutableBytesWritable();
        while (reader.next(key)) {
          Result row = (Result) reader.getCurrentValue((Object) null);
          if (key.compareTo(row.getRow()) != 0) {
            throw new IllegalStateException(file.getPath() + ": the key " + key + " is not its record's row");
          }
          if (digest.sum.cells == 0 && byFirstRow.put(row.getRow(), digest) != null) {
            throw new IllegalStateException(file.getPath() + " starts with the same row as another file");
          }
          for (Cell cell : row.rawCells()) {
            digest.add(cell);
          }
        }
      }
    }
    Digest.Sum all = new Digest.Sum();
    byFirstRow.values().forEach(digest -> all.append(digest.sum));
    System.out.printf("{\"Rows\":%s,\"Cells\":%s,\"Bytes\":%s,\"Hash\":%s}", all.rows, all.cells, all.bytes, all.hash);
  }
}
