import java.util.concurrent.TimeUnit;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.quotas.*;

/** "on TABLE..." allows each table one request an hour and uses that up. "off TABLE..." ends it. */
public class Throttle {
  public static void main(String[] args) throws Exception {
    Configuration conf = HBaseConfiguration.create();
    Configuration impatient = new Configuration(conf);
    impatient.setInt("hbase.client.retries.number", 0);
    try (Connection connection = ConnectionFactory.createConnection(conf);
        Connection probing = ConnectionFactory.createConnection(impatient);
        Admin admin = connection.getAdmin()) {
      for (int i = 1; i < args.length; i++) {
        TableName name = TableName.valueOf(args[i]);
        admin.setQuota(args[0].equals("on")
            ? QuotaSettingsFactory.throttleTable(name, ThrottleType.REQUEST_NUMBER, 1, TimeUnit.HOURS)
            : QuotaSettingsFactory.unthrottleTable(name));
      }
      for (int i = 1; i < args.length && args[0].equals("on"); i++) {
        useUp(probing.getTable(TableName.valueOf(args[i])));
      }
    }
  }

  static void useUp(Table table) throws Exception {
    try {
      for (; ; Thread.sleep(50)) {
        table.get(new Get(new byte[] {0}));
      }
    } catch (java.io.IOException e) {
      if (!e.toString().contains("RpcThrottlingException")) {
        throw e;
      }
    }
  }
}
