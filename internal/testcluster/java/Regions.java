import java.io.FileNotFoundException;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeoutException;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hbase.HRegionLocation;
import org.apache.hadoop.hbase.ServerName;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.CompactionState;
import org.apache.hadoop.hbase.client.RegionInfo;
import org.apache.hadoop.hbase.client.RegionLocator;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.hbase.util.CommonFSUtils;

/** Lists, splits, merges, moves and compacts a table's regions. */
record Regions(Admin admin, TableName name) {
  private static final Duration PATIENCE = Duration.ofMinutes(2);
  private static final Duration COMPACTION_PATIENCE = Duration.ofMinutes(15);

  List<Wire.Region> list() throws IOException {
    List<Wire.Region> regions = new ArrayList<>();
    for (HRegionLocation location : locations()) {
      Wire.Region region = new Wire.Region();
      region.encodedName = location.getRegion().getEncodedName();
      region.start = location.getRegion().getStartKey();
      region.stop = location.getRegion().getEndKey();
      region.server = location.getServerName() == null ? "" : location.getHostnamePort();
      regions.add(region);
    }
    return regions;
  }

  void split(byte[] key) throws Exception {
    requireEnabled();
    retry(PATIENCE, () -> {
      RegionInfo region = holder(key).getRegion();
      if (Arrays.equals(region.getStartKey(), key)) {
        return true;
      }
      admin.splitRegionAsync(region.getRegionName(), key).get();
      return Arrays.equals(holder(key).getRegion().getStartKey(), key);
    });
  }

  void merge(byte[] key) throws Exception {
    requireEnabled();
    byte[] border = holder(key).getRegion().getStartKey();
    if (border.length == 0) {
      throw new IllegalArgumentException("no region comes before that of " + Bytes.toStringBinary(key));
    }
    retry(PATIENCE, () -> {
      byte[][] pair = locations().stream().map(HRegionLocation::getRegion)
          .filter(r -> Arrays.equals(r.getEndKey(), border) || Arrays.equals(r.getStartKey(), border))
          .map(RegionInfo::getEncodedNameAsBytes).toArray(byte[][]::new);
      if (pair.length > 0) {
        admin.runCatalogJanitor(); // a region cannot merge until its own parents are forgotten
        admin.mergeRegionsAsync(pair, false).get();
      }
      return !Arrays.equals(holder(key).getRegion().getStartKey(), border);
    });
  }

  void move(byte[] key) throws Exception {
    requireEnabled();
    ServerName from = holder(key).getServerName();
    retry(PATIENCE, () -> {
      ServerName to = admin.getRegionServers().stream().filter(server -> !server.equals(from)).findAny()
          .orElseThrow(() -> new IllegalStateException("no other region server is running"));
      admin.move(holder(key).getRegion().getEncodedNameAsBytes(), to);
      return to.equals(holder(key).getServerName());
    });
  }

  void majorCompact() throws Exception {
    requireEnabled();
    if (!admin.getDescriptor(name).isCompactionEnabled()) {
      throw new IllegalStateException("the table has COMPACTION_ENABLED=false");
    }
    List<String> old = storeFiles();
    Instant[] nextRequest = {Instant.MIN};
    retry(COMPACTION_PATIENCE, () -> {
      if (Collections.disjoint(old, storeFiles())) {
        return true;
      }
      // A server drops the request if the store is being compacted, so it is repeated.
      if (admin.getCompactionState(name) != CompactionState.NONE) {
        nextRequest[0] = Instant.now().plusSeconds(3);
      } else if (Instant.now().isAfter(nextRequest[0])) {
        admin.majorCompact(name);
        nextRequest[0] = Instant.now().plusSeconds(3);
      }
      return false;
    });
  }

  List<String> storeFiles() throws IOException {
    Path table = CommonFSUtils.getTableDir(CommonFSUtils.getRootDir(admin.getConfiguration()), name);
    FileSystem fs = table.getFileSystem(admin.getConfiguration());
    var families = admin.getDescriptor(name).getColumnFamilyNames();
    List<String> files = new ArrayList<>();
    for (Wire.Region region : list()) {
      for (byte[] family : families) {
        try {
          for (FileStatus file : fs.listStatus(new Path(new Path(table, region.encodedName), Bytes.toString(family)))) {
            files.add(file.getPath().toString().replaceFirst("^file:/+", "file:///"));
          }
        } catch (FileNotFoundException e) {
          // The store has no file yet.
        }
      }
    }
    return files;
  }

  private void requireEnabled() throws IOException {
    if (!admin.isTableEnabled(name)) {
      throw new IllegalStateException("the table is disabled");
    }
  }

  private List<HRegionLocation> locations() throws IOException {
    try (RegionLocator locator = admin.getConnection().getRegionLocator(name)) {
      return locator.getAllRegionLocations();
    }
  }

  private HRegionLocation holder(byte[] key) throws IOException {
    try (RegionLocator locator = admin.getConnection().getRegionLocator(name)) {
      return locator.getRegionLocation(key, true);
    }
  }

  /**
   * Repeats an attempt until it reports success. HBase refuses much for a while: during recovery,
   * and until the regions from a split or merge have compacted away their parents' files.
   */
  private static void retry(Duration patience, Callable<Boolean> attempt) throws Exception {
    Exception last = null;
    for (Instant deadline = Instant.now().plus(patience); Instant.now().isBefore(deadline); Thread.sleep(200)) {
      try {
        if (attempt.call()) {
          return;
        }
      } catch (IOException | ExecutionException e) {
        last = e;
      }
    }
    throw new TimeoutException("not done after " + patience.toMinutes() + " minutes; last error: " + last);
  }
}
