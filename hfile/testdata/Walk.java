import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.KeyValueUtil;
import org.apache.hadoop.hbase.PrivateCellUtil;
import org.apache.hadoop.hbase.io.hfile.HFile;
import org.apache.hadoop.hbase.io.hfile.HFileScanner;
import org.apache.hadoop.hbase.util.Bytes;

/**
 * Prints, for each HFile, the key at which HBase would split it and how many rows a backward walk
 * meets. Forward scans and Gets use neither the middle key nor the links between blocks.
 */
public class Walk {
  public static void main(String[] files) throws Exception {
    Configuration conf = HBaseConfiguration.create();
    for (String file : files) {
      Path path = new Path(file);
      try (HFile.Reader reader = HFile.createReader(path.getFileSystem(conf), path, conf)) {
        HFileScanner scanner = reader.getScanner(conf, false, true);
        long rows = 1;
        Cell key = reader.getLastKey().get();
        for (; scanner.seekBefore(PrivateCellUtil.createFirstOnRow(key)); rows++) {
          key = KeyValueUtil.copyToNewKeyValue(scanner.getCell());
        }
        byte[] middle = PrivateCellUtil.getCellKeySerializedAsKeyValueKey(reader.midKey().get());
        System.out.println(Bytes.toHex(middle) + " " + rows);
      }
    }
  }
}
