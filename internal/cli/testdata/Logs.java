import java.io.EOFException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.ServerName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.wal.AsyncFSWALProvider;
import org.apache.hadoop.hbase.wal.FSHLogProvider;
import org.apache.hadoop.hbase.wal.WAL;
import org.apache.hadoop.hbase.wal.WALFactory;
import org.apache.hadoop.hbase.wal.WALProvider;
import org.apache.hadoop.hbase.wal.WALStreamReader;
import org.apache.hbase.thirdparty.io.netty.channel.nio.NioEventLoopGroup;
import org.apache.hbase.thirdparty.io.netty.channel.socket.nio.NioSocketChannel;

/**
 * Logs roll has every server start a new log.
 *
 * <p>Logs rewrite DIR "LOG LOG..." PROVIDER-SETTING... reads logs with HBase's reader, and writes their
 * entries, last first, into DIR/PROVIDER-SETTING. It leaves those of the filesystem provider open,
 * in several blocks.
 */
public final class Logs {
  public static void main(String[] args) throws Exception {
    Configuration conf = HBaseConfiguration.create();
    if (args[0].equals("roll")) {
      try (Connection connection = ConnectionFactory.createConnection(conf); Admin admin = connection.getAdmin()) {
        for (ServerName server : admin.getRegionServers()) {
          admin.rollWALWriter(server);
        }
      }
      System.exit(0);
    }
    FileSystem fs = FileSystem.get(conf);
    List<WAL.Entry> entries = new ArrayList<>();
    for (String log : args[2].split(" ")) {
      try (WALStreamReader reader = WALFactory.createStreamReader(fs, new Path(log), conf)) {
        for (WAL.Entry entry; (entry = reader.next()) != null; ) {
          entries.add(entry);
        }
      } catch (EOFException noTrailer) {
        // An open log ends so, and the digest shows whether that was all.
      }
    }
    Collections.reverse(entries);
    for (String name : List.of(args).subList(3, args.length)) {
      String setting = name.split("-")[1];
      boolean values = !List.of("plain", "names", "tags").contains(setting);
      conf.setBoolean("hbase.regionserver.wal.enablecompression", !setting.equals("plain"));
      conf.setBoolean("hbase.regionserver.wal.tags.enablecompression", !setting.equals("names"));
      conf.setBoolean("hbase.regionserver.wal.value.enablecompression", values);
      conf.set("hbase.regionserver.wal.value.compression.type", values ? setting : "gz");
      Path path = new Path(args[1], name);
      if (name.startsWith("filesystem")) {
        WALProvider.Writer writer = FSHLogProvider.createWriter(conf, fs, path, true, 1 << 20);
        for (int i = 0; i < entries.size(); i++) {
          writer.append(entries.get(i));
          if (i % 100 == 0 || i > entries.size() - 100) {
            writer.sync(false);
          }
        }
        writer.sync(false);
      } else {
        try (WALProvider.AsyncWriter writer = AsyncFSWALProvider.createAsyncWriter(conf, fs, path, true, new NioEventLoopGroup(1), NioSocketChannel.class)) {
          entries.forEach(writer::append);
          writer.sync(false).get();
        }
      }
    }
    Runtime.getRuntime().halt(0); // an exit would close the files
  }
}
