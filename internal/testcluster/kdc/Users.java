import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.security.access.Permission;
import org.apache.hadoop.hbase.security.access.UserPermission;

/** "Users homes USER..." makes HBase's root and the homes. "Users grants USER=RWCA..." grants on all tables. */
public final class Users {
  public static void main(String[] args) throws Exception {
    Configuration conf = HBaseConfiguration.create();
    if (args[0].equals("homes")) {
      FileSystem fs = FileSystem.get(conf);
      fs.setPermission(new Path("/"), new FsPermission((short) 01777));
      give(fs, "/hbase", "hbase");
      for (int i = 1; i < args.length; i++) {
        give(fs, "/user/" + args[i], args[i]);
      }
    } else {
      conf.setInt("hbase.client.pause", 20);
      conf.setInt("hbase.client.retries.number", 60);
      Connection connection = ConnectionFactory.createConnection(conf);
      while (!connection.getAdmin().isTableAvailable(TableName.valueOf("hbase:acl"))) {
        Thread.sleep(100);
      }
      for (int i = 1; i < args.length; i++) {
        String[] grant = args[i].split("=");
        connection.getAdmin().grant(new UserPermission(grant[0], Permission.newBuilder().withActionCodes(grant[1].getBytes()).build()), false);
      }
    }
    Runtime.getRuntime().halt(0);
  }

  private static void give(FileSystem fs, String folder, String user) throws Exception {
    fs.mkdirs(new Path(folder));
    fs.setOwner(new Path(folder), user, user);
  }
}
