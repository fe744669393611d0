import java.io.BufferedReader;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.codec.KeyValueCodecWithTags;

/** Serves requests from stdin with HBase's own client, each on its own thread. */
public final class Fixture {
  public static void main(String[] args) throws Exception {
    PrintStream replies = new PrintStream(new FileOutputStream(FileDescriptor.out), true, StandardCharsets.UTF_8);
    System.setOut(System.err);

    Configuration conf = HBaseConfiguration.create();
    conf.set("hbase.client.rpc.codec", KeyValueCodecWithTags.class.getName());
    // The pause also paces the polling for an admin operation's end.
    conf.setInt("hbase.client.pause", 5);
    conf.setInt("hbase.client.retries.number", 120);
    Connection connection = ConnectionFactory.createConnection(conf);

    ExecutorService threads = Executors.newCachedThreadPool();
    BufferedReader requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = requests.readLine()) != null; ) {
      Wire.Request request = Wire.GSON.fromJson(line, Wire.Request.class);
      threads.execute(() -> replies.println(answer(connection, request)));
    }
    Runtime.getRuntime().halt(0);
  }

  private static String answer(Connection connection, Wire.Request request) {
    Wire.Reply reply = new Wire.Reply();
    reply.id = request.id;
    try (Admin admin = connection.getAdmin()) {
      reply.result = serve(admin, request);
    } catch (Throwable e) {
      e.printStackTrace();
      reply.error = e.toString().lines().findFirst().orElseThrow();
    }
    return Wire.GSON.toJson(reply);
  }

  private static Object serve(Admin admin, Wire.Request r) throws Exception {
    TableName name = TableName.valueOf(r.table);
    Schemas schemas = new Schemas(admin, name);
    Regions regions = new Regions(admin, name);
    Reads reads = new Reads(admin.getConnection(), name);
    Writes writes = new Writes(admin.getConnection(), name);
    byte[] key = Wire.orEmpty(r.key);
    switch (r.op) {
      case "create" -> schemas.create(r.schema);
      case "drop" -> schemas.drop();
      case "disable" -> admin.disableTable(name);
      case "enable" -> admin.enableTable(name);
      case "truncate" -> admin.truncateTable(name, true);
      case "restore" -> admin.restoreSnapshot(new String(key, java.nio.charset.StandardCharsets.UTF_8), false);
      case "write" -> writes.write(Wire.orEmpty(r.cells));
      case "fill" -> writes.fill(r.fill, r.timestamp);
      case "hugeRow" -> writes.hugeRow(key, r.fill, r.timestamp);
      case "flush" -> admin.flush(name);
      case "majorCompact" -> regions.majorCompact();
      case "split" -> regions.split(key);
      case "merge" -> regions.merge(key);
      case "move" -> regions.move(key);
      default -> {
        return switch (r.op) {
          case "exists" -> admin.tableExists(name);
          case "describe" -> schemas.describe();
          case "cells" -> reads.cells(r.scan);
          case "get" -> reads.get(Wire.orEmpty(r.rows), r.scan);
          case "digest" -> reads.digest(r.scan);
          case "regions" -> regions.list();
          case "storeFiles" -> regions.storeFiles();
          default -> throw new IllegalArgumentException("unknown operation " + r.op);
        };
      }
    }
    return null;
  }

  /** Runs tasks on a few threads, and returns their results in order. */
  static <T> List<T> inParallel(List<Callable<T>> tasks) throws Exception {
    ExecutorService threads = Executors.newFixedThreadPool(4);
    try {
      List<T> results = new ArrayList<>();
      for (Future<T> result : tasks.stream().map(threads::submit).toList()) {
        results.add(result.get());
      }
      return results;
    } finally {
      threads.shutdownNow();
    }
  }
}
