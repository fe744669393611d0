import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hbase.CellComparator;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.KeyValue;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.io.hfile.CacheConfig;
import org.apache.hadoop.hbase.io.hfile.HFileContextBuilder;
import org.apache.hadoop.hbase.regionserver.HStoreFile;
import org.apache.hadoop.hbase.regionserver.StoreFileWriter;
import org.apache.hadoop.hbase.tool.BulkLoadHFiles;
import org.apache.hadoop.hbase.util.Bytes;

/** Plays the histories in a JSON file, several at a time, with the test cluster's own classes. */
public final class Histories {
  static final class Step {
    String op, table, snapshot;
    byte[] key;
    List<Wire.Cell> cells;
    Wire.Table schema;
  }

  public static void main(String[] args) throws Exception {
    Configuration conf = HBaseConfiguration.create();
    // The pause also paces the polling for an admin operation's end.
    conf.setInt("hbase.client.pause", 10);
    conf.setInt("hbase.client.retries.number", 120);
    Connection connection = ConnectionFactory.createConnection(conf);
    List<Callable<Void>> histories = new ArrayList<>();
    for (Step[] steps : Wire.GSON.fromJson(Files.readString(Paths.get(args[0])), Step[][].class)) {
      histories.add(() -> {
        for (Step step : steps) {
          try (Admin admin = connection.getAdmin()) {
            play(admin, step);
          } catch (Exception e) {
            throw new IllegalStateException(step.op + " of " + step.table, e);
          }
        }
        return null;
      });
    }
    int exitCode = 0;
    for (Future<Void> history : Executors.newFixedThreadPool(10).invokeAll(histories)) {
      try {
        history.get();
      } catch (Exception e) {
        e.printStackTrace();
        exitCode = 1;
      }
    }
    Runtime.getRuntime().halt(exitCode);
  }

  private static void play(Admin admin, Step step) throws Exception {
    TableName name = TableName.valueOf(step.table);
    switch (step.op) {
      case "create" -> new Schemas(admin, name).create(step.schema);
      case "write" -> new Writes(admin.getConnection(), name).write(step.cells);
      case "flush" -> admin.flush(name);
      case "load" -> load(admin.getConfiguration(), name, step.cells);
      case "compact" -> compact(admin, name);
      case "split" -> new Regions(admin, name).split(step.key);
      case "merge" -> new Regions(admin, name).merge(step.key);
      case "freeze" -> admin.modifyTable(
          TableDescriptorBuilder.newBuilder(admin.getDescriptor(name)).setCompactionEnabled(false).build());
      case "snapshot" -> admin.snapshot(step.snapshot, name);
      case "clone" -> admin.cloneSnapshot(step.snapshot, name);
      default -> throw new IllegalArgumentException("unknown operation");
    }
  }

  /** Bulk loads the cells of one family. */
  private static void load(Configuration conf, TableName name, List<Wire.Cell> cells) throws Exception {
    FileSystem fs = FileSystem.get(conf);
    Path folder = fs.makeQualified(new Path("/tmp/" + UUID.randomUUID()));
    StoreFileWriter writer = new StoreFileWriter.Builder(conf, CacheConfig.DISABLED, fs)
        .withOutputDir(new Path(folder, cells.get(0).family))
        .withFileContext(new HFileContextBuilder().withBlockSize(1024).build()).build();
    for (KeyValue cell : cells.stream().map(c -> new KeyValue(c.row, Bytes.toBytes(c.family), c.qualifier, c.timestamp,
        KeyValue.Type.codeToType(c.type), c.value)).sorted(CellComparator.getInstance()).toList()) {
      writer.append(cell);
    }
    writer.appendFileInfo(HStoreFile.BULKLOAD_TIME_KEY, Bytes.toBytes(System.currentTimeMillis()));
    writer.appendTrackedTimestampsToMetadata();
    writer.close();
    BulkLoadHFiles.create(conf).bulkLoad(name, folder);
    fs.delete(folder, true);
  }

  /** Rewrites all files. The store file tracker's own folder stays, so it is not waited for. */
  private static void compact(Admin admin, TableName name) throws Exception {
    Regions regions = new Regions(admin, name);
    List<String> old = regions.storeFiles().stream().filter(file -> !file.endsWith("/.filelist")).toList();
    for (int polls = 0; !Collections.disjoint(old, regions.storeFiles()); polls++) {
      if (polls == 300) {
        throw new IllegalStateException("the old files are still there");
      }
      if (polls % 15 == 0) {
        admin.majorCompact(name);
      }
      Thread.sleep(200);
    }
  }
}
