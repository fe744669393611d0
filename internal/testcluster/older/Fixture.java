import java.io.BufferedReader;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.HColumnDescriptor;
import org.apache.hadoop.hbase.HTableDescriptor;
import org.apache.hadoop.hbase.KeyValue;
import org.apache.hadoop.hbase.NamespaceDescriptor;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.Mutation;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.ResultScanner;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.codec.KeyValueCodecWithTags;
import org.apache.hadoop.hbase.util.Bytes;

/** The part of the fixture that migrations need, on HBase 1's client, which shares too little with HBase 2's. */
public final class Fixture {
  public static void main(String[] args) throws Exception {
    PrintStream replies = new PrintStream(new FileOutputStream(FileDescriptor.out), true, StandardCharsets.UTF_8);
    System.setOut(System.err);
    Configuration conf = HBaseConfiguration.create();
    conf.set("hbase.client.rpc.codec", KeyValueCodecWithTags.class.getName());
    conf.setInt("hbase.client.pause", 20);
    conf.setInt("hbase.client.retries.number", 60);
    Connection connection = ConnectionFactory.createConnection(conf);

    BufferedReader requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = requests.readLine()) != null; ) {
      Wire.Request request = Wire.GSON.fromJson(line, Wire.Request.class);
      Wire.Reply reply = new Wire.Reply();
      reply.id = request.id;
      try (Admin admin = connection.getAdmin(); Table table = connection.getTable(TableName.valueOf(request.table))) {
        reply.result = serve(admin, table, request);
      } catch (Throwable e) {
        reply.error = e.toString();
      }
      replies.println(Wire.GSON.toJson(reply));
    }
    Runtime.getRuntime().halt(0);
  }

  private static Object serve(Admin admin, Table table, Wire.Request r) throws Exception {
    TableName name = table.getName();
    switch (r.op) {
      case "create" -> create(admin, name, r.schema);
      case "drop" -> {} // the cluster lasts for one test
      case "disable" -> admin.disableTable(name);
      case "move" -> { // with one server, all that a client would notice
        admin.disableTable(name);
        admin.enableTable(name);
      }
      case "write" -> write(table, Wire.orEmpty(r.cells));
      case "flush" -> admin.flush(name);
      default -> {
        return switch (r.op) {
          case "exists" -> admin.tableExists(name);
          case "digest" -> digest(table, r.scan);
          default -> throw new IllegalArgumentException("no operation " + r.op + " on HBase 1");
        };
      }
    }
    return null;
  }

  private static void create(Admin admin, TableName name, Wire.Table schema) throws Exception {
    String namespace = name.getNamespaceAsString();
    if (Arrays.stream(admin.listNamespaceDescriptors()).noneMatch(known -> known.getName().equals(namespace))) {
      admin.createNamespace(NamespaceDescriptor.create(namespace).build());
    }
    HTableDescriptor table = new HTableDescriptor(name);
    Wire.orEmpty(schema.attributes).forEach(table::setValue);
    for (Wire.Family f : schema.families) {
      HColumnDescriptor family = new HColumnDescriptor(f.name);
      Wire.orEmpty(f.settings).forEach(family::setValue);
      table.addFamily(family);
    }
    admin.createTable(table, Wire.orEmpty(schema.splits).toArray(byte[][]::new));
  }

  private static void write(Table table, List<Wire.Cell> cells) throws Exception {
    List<Mutation> mutations = new ArrayList<>();
    for (Wire.Cell c : cells) {
      KeyValue.Type type = c.type == 0 ? KeyValue.Type.Put : KeyValue.Type.codeToType(c.type);
      KeyValue cell = new KeyValue(c.row, Bytes.toBytes(c.family), c.qualifier, c.timestamp, type, c.value);
      Mutation mutation = type == KeyValue.Type.Put ? new Put(c.row).add(cell) : new Delete(c.row).addDeleteMarker(cell);
      mutations.add(c.ttl == 0 ? mutation : mutation.setTTL(c.ttl));
    }
    table.batch(mutations, new Object[mutations.size()]);
  }

  /** Of the options that choose cells, it knows only Raw. */
  private static Digest.Sum digest(Table table, Wire.Scan options) throws Exception {
    Digest digest = new Digest(options);
    try (ResultScanner scanner = table.getScanner(new Scan().setMaxVersions().setRaw(options.raw))) {
      for (Result result; (result = scanner.next()) != null; ) {
        for (Cell cell : result.rawCells()) {
          digest.add(cell);
        }
      }
    }
    return digest.sum;
  }
}
