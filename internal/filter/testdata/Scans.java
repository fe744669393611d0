import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Base64;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.filter.ParseFilter;
import org.apache.hadoop.hbase.shaded.protobuf.ProtobufUtil;
import org.apache.hadoop.hbase.shaded.protobuf.generated.FilterProtos;
import org.apache.hadoop.hbase.util.Bytes;

/**
 * Runs the scans of a file, one a line: table, raw, versions (0 is all), a form and the filter in
 * Base64. The form is "none", "proto", "text", or "eager" for text with no family loaded on demand.
 * Prints a line of cells for each.
 */
public class Scans {
  public static void main(String[] args) throws Exception {
    try (Connection connection = ConnectionFactory.createConnection(HBaseConfiguration.create())) {
      for (String line : Files.readAllLines(Paths.get(args[0]))) {
        String[] words = line.split(" ", -1);
        int versions = Integer.parseInt(words[2]);
        Scan scan = new Scan().setRaw(Boolean.parseBoolean(words[1]))
          .readVersions(versions == 0 ? Integer.MAX_VALUE : versions);
        byte[] filter = Base64.getDecoder().decode(words[4]);
        if (words[3].equals("eager")) {
          scan.setLoadColumnFamiliesOnDemand(false);
        }
        if (words[3].equals("text") || words[3].equals("eager")) {
          scan.setFilter(new ParseFilter().parseFilterString(filter));
        } else if (words[3].equals("proto")) {
          scan.setFilter(ProtobufUtil.toFilter(FilterProtos.Filter.parseFrom(filter)));
        }
        StringBuilder out = new StringBuilder();
        try (Table table = connection.getTable(TableName.valueOf(words[0]));
          ResultScanner scanner = table.getScanner(scan)) {
          for (Result result : scanner) {
            for (Cell c : result.rawCells()) {
              out.append(Bytes.toStringBinary(CellUtil.cloneRow(c))).append('/')
                .append(Bytes.toStringBinary(CellUtil.cloneFamily(c))).append(':')
                .append(Bytes.toStringBinary(CellUtil.cloneQualifier(c))).append('/')
                .append(c.getTimestamp()).append('/').append(c.getType()).append('=')
                .append(Bytes.toStringBinary(CellUtil.cloneValue(c))).append(' ');
            }
          }
        }
        System.out.println(out);
      }
    }
  }
}
