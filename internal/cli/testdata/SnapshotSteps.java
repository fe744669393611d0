import java.util.Arrays;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.snapshot.ExportSnapshot;
import org.apache.hadoop.util.ToolRunner;

/** Runs each argument as a step of words, all in one JVM. */
public final class SnapshotSteps {
  public static void main(String[] steps) throws Exception {
    Configuration conf = HBaseConfiguration.create();
    conf.setInt("hbase.client.pause", 10);
    conf.setInt("hbase.client.retries.number", 100);
    Connection connection = ConnectionFactory.createConnection(conf);
    Admin admin = connection.getAdmin();
    for (String step : steps) {
      String[] words = step.split(" ");
      switch (words[0]) {
        case "snapshot" -> admin.snapshot(words[1], TableName.valueOf(words[2]));
        case "clone" -> admin.cloneSnapshot(words[1], TableName.valueOf(words[2]));
        case "shutdown" -> admin.shutdown();
        case "export" -> {
          String[] arguments = Arrays.copyOfRange(words, 1, words.length);
          if (ToolRunner.run(new Configuration(conf), new ExportSnapshot(), arguments) != 0) {
            throw new IllegalStateException("failed: " + step);
          }
        }
        default -> throw new IllegalArgumentException("unknown step " + step);
      }
    }
    Runtime.getRuntime().halt(0);
  }
}
