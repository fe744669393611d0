import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.PrivateCellUtil;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.Tag;
import org.apache.hadoop.hbase.TagType;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.RegionLocator;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.ResultScanner;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.filter.ParseFilter;
import org.apache.hadoop.hbase.util.Bytes;

/** Reads a table's cells. */
record Reads(Connection connection, TableName name) {
  List<Wire.Cell> cells(Wire.Scan options) throws IOException {
    List<Wire.Cell> cells = new ArrayList<>();
    scan(options, Wire.orEmpty(options.start), Wire.orEmpty(options.stop), cell -> cells.add(toWire(cell)));
    return cells;
  }

  List<Wire.Cell> get(List<byte[]> rows, Wire.Scan options) throws IOException {
    List<Get> gets = new ArrayList<>();
    for (byte[] row : rows) {
      Get get = new Get(row).readAllVersions();
      choose(options.columns, get::addFamily, get::addColumn);
      gets.add(get);
    }
    List<Wire.Cell> cells = new ArrayList<>();
    try (Table table = connection.getTable(name)) {
      for (Result result : table.get(gets)) {
        Wire.orEmpty(result.listCells()).forEach(cell -> cells.add(toWire(cell)));
      }
    }
    return cells;
  }

  /** Cuts the range at region borders. The parts tile it even if the borders are out of date. */
  Digest.Sum digest(Wire.Scan options) throws Exception {
    byte[] start = Wire.orEmpty(options.start);
    byte[] stop = Wire.orEmpty(options.stop);
    List<Callable<Digest.Sum>> parts = new ArrayList<>();
    try (RegionLocator locator = connection.getRegionLocator(name)) {
      for (byte[] border : locator.getStartKeys()) {
        if (Bytes.compareTo(border, start) > 0 && (stop.length == 0 || Bytes.compareTo(border, stop) < 0)) {
          parts.add(digestPart(options, start, border));
          start = border;
        }
      }
    }
    parts.add(digestPart(options, start, stop));
    Digest.Sum total = new Digest.Sum();
    Fixture.inParallel(parts).forEach(total::append);
    return total;
  }

  private Callable<Digest.Sum> digestPart(Wire.Scan options, byte[] start, byte[] stop) {
    return () -> {
      Digest digest = new Digest(options);
      scan(options, start, stop, digest::add);
      return digest.sum;
    };
  }

  private void scan(Wire.Scan options, byte[] start, byte[] stop, Consumer<Cell> each) throws IOException {
    if (stop.length > 0 && Arrays.equals(start, stop)) {
      return; // the client would take it for a Get
    }
    Scan scan = new Scan().withStartRow(start).withStopRow(stop)
        .setTimeRange(options.minTime, options.maxTime == 0 ? Long.MAX_VALUE : options.maxTime)
        .readVersions(options.versions == 0 ? Integer.MAX_VALUE : options.versions)
        .setRaw(options.raw).setAllowPartialResults(true).setCacheBlocks(false);
    choose(options.columns, scan::addFamily, scan::addColumn);
    if (!options.filter.isEmpty()) {
      scan.setFilter(new ParseFilter().parseFilterString(options.filter));
    }
    try (Table table = connection.getTable(name); ResultScanner scanner = table.getScanner(scan)) {
      for (Result result; (result = scanner.next()) != null; ) {
        for (Cell cell : result.rawCells()) {
          each.accept(cell);
        }
      }
    }
  }

  private static void choose(List<Wire.Column> columns, Consumer<byte[]> addFamily, BiConsumer<byte[], byte[]> addColumn) {
    for (Wire.Column column : Wire.orEmpty(columns)) {
      if (column.qualifier == null) {
        addFamily.accept(Bytes.toBytes(column.family));
      } else {
        addColumn.accept(Bytes.toBytes(column.family), column.qualifier);
      }
    }
  }

  private static Wire.Cell toWire(Cell cell) {
    Wire.Cell c = new Wire.Cell();
    c.row = CellUtil.cloneRow(cell);
    c.family = Bytes.toString(CellUtil.cloneFamily(cell));
    c.qualifier = CellUtil.cloneQualifier(cell);
    c.timestamp = cell.getTimestamp();
    c.type = cell.getType().getCode();
    c.value = CellUtil.cloneValue(cell);
    c.tags = PrivateCellUtil.cloneTags(cell);
    c.ttl = PrivateCellUtil.getTag(cell, TagType.TTL_TAG_TYPE).map(Tag::getValueAsLong).orElse(0L);
    return c;
  }
}
