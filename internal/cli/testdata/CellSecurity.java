import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.Future;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.KeyValue;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Mutation;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.security.User;
import org.apache.hadoop.hbase.security.access.Permission;
import org.apache.hadoop.hbase.security.access.UserPermission;
import org.apache.hadoop.hbase.security.visibility.CellVisibility;
import org.apache.hadoop.hbase.security.visibility.VisibilityClient;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.security.UserGroupInformation;

/** CellSecurity SCRIPT runs a file's lines, whose fields are separated by tabs, as the superuser. */
public final class CellSecurity {
  private static final byte[] FAMILY = Bytes.toBytes("d");
  private static final Configuration CONF = HBaseConfiguration.create();
  private static final Map<String, Connection> CONNECTIONS = new HashMap<>();

  public static void main(String[] args) throws Throwable {
    CONF.setInt("hbase.client.pause", 10);
    CONF.setInt("hbase.client.retries.number", 100);
    Connection root = ConnectionFactory.createConnection(CONF);
    for (String line : Files.readAllLines(Path.of(args[0]))) {
      String[] f = line.split("\t", -1);
      switch (f[0]) {
        // await TABLE: the tables of labels and grants are created after the master is up.
        case "await" -> patiently(() -> root.getTable(TableName.valueOf(f[1])).exists(new Get(FAMILY)));
        // labels LABEL...
        case "labels" -> VisibilityClient.addLabels(root, Arrays.copyOfRange(f, 1, f.length));
        // auths USER LABEL...
        case "auths" -> VisibilityClient.setAuths(root, Arrays.copyOfRange(f, 2, f.length), f[1]);
        // grant USER ACTIONS TABLE|@NAMESPACE [FAMILY]
        case "grant" -> grant(root, f);
        // write TABLE ROW QUALIFIER TIMESTAMP TYPE EXPRESSION READER
        case "write" -> patiently(() -> write(root.getTable(TableName.valueOf(f[1])), f));
        // create TABLE...
        case "create" -> create(root.getAdmin(), Arrays.copyOfRange(f, 1, f.length));
        // flush TABLE
        case "flush" -> root.getAdmin().flush(TableName.valueOf(f[1]));
        // snapshot TABLE NAME
        case "snapshot" -> root.getAdmin().snapshot(f[2], TableName.valueOf(f[1]));
        // view USER TABLE prints a line with the cells that the user is shown.
        case "view" -> System.out.println(patiently(() -> view(as(f[1]).getTable(TableName.valueOf(f[2])))));
        default -> throw new IllegalArgumentException(line);
      }
    }
    Runtime.getRuntime().halt(0);
  }

  private static Connection as(String user) throws Exception {
    if (!CONNECTIONS.containsKey(user)) {
      CONNECTIONS.put(user, ConnectionFactory.createConnection(CONF, User.create(UserGroupInformation.createRemoteUser(user))));
    }
    return CONNECTIONS.get(user);
  }

  /** Servers learn of labels and grants through ZooKeeper, a moment after the call that makes them. */
  private static <T> T patiently(Callable<T> step) throws Exception {
    for (long deadline = System.nanoTime() + 60_000_000_000L; ; Thread.sleep(50)) {
      try {
        return step.call();
      } catch (java.io.IOException e) {
        if (System.nanoTime() > deadline) {
          throw e;
        }
      }
    }
  }

  /** Creates tables in which a cell's ACL counts, as by default it does not. */
  private static void create(Admin admin, String[] names) throws Exception {
    List<Future<Void>> started = new ArrayList<>();
    for (String name : names) {
      started.add(admin.createTableAsync(TableDescriptorBuilder.newBuilder(TableName.valueOf(name))
          .setValue("hbase.security.access.early_out", "false")
          .setColumnFamily(ColumnFamilyDescriptorBuilder.newBuilder(FAMILY).setMaxVersions(3).build())
          .setColumnFamily(ColumnFamilyDescriptorBuilder.of("e")).build()));
    }
    for (Future<Void> table : started) {
      table.get();
    }
  }

  private static void grant(Connection root, String[] f) throws Exception {
    Permission.Builder builder = f[3].startsWith("@") ? Permission.newBuilder(f[3].substring(1)) : Permission.newBuilder(TableName.valueOf(f[3]));
    if (f.length > 4) {
      builder.withFamily(Bytes.toBytes(f[4]));
    }
    Permission permission = builder.withActionCodes(Bytes.toBytes(f[2])).build();
    root.getAdmin().grant(new UserPermission(f[1], permission), true);
    while (!root.getAdmin().hasUserPermissions(f[1], List.of(permission)).get(0)) {
      Thread.sleep(10);
    }
  }

  private static Void write(Table table, String[] f) throws Exception {
    byte[] row = Bytes.toBytes(f[2]);
    KeyValue.Type type = KeyValue.Type.valueOf(f[5]);
    boolean isPut = type == KeyValue.Type.Put;
    Cell cell = new KeyValue(row, FAMILY, Bytes.toBytes(f[3]), Long.parseLong(f[4]), type, Bytes.toBytes(isPut ? "v" : ""));
    Mutation mutation = isPut ? new Put(row).add(cell) : new Delete(row).add(cell);
    if (!f[6].isEmpty()) {
      mutation.setCellVisibility(new CellVisibility(f[6]));
    }
    if (!f[7].isEmpty()) {
      mutation.setACL(f[7], new Permission(Permission.Action.READ));
    }
    table.batch(List.of(mutation), new Object[1]);
    return null;
  }

  private static String view(Table table) throws Exception {
    StringBuilder cells = new StringBuilder();
    for (Result row : table.getScanner(new Scan().readAllVersions())) {
      for (Cell cell : row.rawCells()) {
        cells.append(String.format("%s:%s@%d ", Bytes.toString(row.getRow()), Bytes.toString(CellUtil.cloneQualifier(cell)), cell.getTimestamp()));
      }
    }
    return cells.toString().trim();
  }
}
