import java.math.BigInteger;
import java.nio.ByteBuffer;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hbase.thirdparty.com.google.common.hash.Hashing;

/** Sums up cells that arrive in order. */
final class Digest {
  /**
   * The hash is the polynomial of the cells' fingerprints at BASE, modulo a prime. So it depends on
   * their order, and the sums of adjacent ranges join to the same result wherever the border lies.
   */
  static final class Sum {
    private static final long PRIME = (1L << 61) - 1;
    private static final long BASE = 0x1E3779B97F4A7C15L;

    long rows, cells, bytes, hash;

    void addCell(long fingerprint) {
      hash = (multiply(hash, BASE) + (fingerprint >>> 3)) % PRIME;
      cells++;
    }

    void append(Sum next) {
      long shift = BigInteger.valueOf(BASE).modPow(BigInteger.valueOf(next.cells), BigInteger.valueOf(PRIME)).longValue();
      hash = (multiply(hash, shift) + next.hash) % PRIME;
      rows += next.rows;
      cells += next.cells;
      bytes += next.bytes;
    }

    /** As 2^61 is 1 modulo PRIME, the product's bits from 61 up add to those below. */
    private static long multiply(long a, long b) {
      long low = a * b;
      return ((Math.multiplyHigh(a, b) << 3 | low >>> 61) + (low & PRIME)) % PRIME;
    }
  }

  final Sum sum = new Sum();
  private final Wire.Scan options;
  private ByteBuffer fields = ByteBuffer.allocate(0);
  private byte[] row;

  Digest(Wire.Scan options) {
    this.options = options;
  }

  @SuppressWarnings("deprecation") // a client has no other access to tags
  void add(Cell c) {
    if (row == null || !Bytes.equals(row, 0, row.length, c.getRowArray(), c.getRowOffset(), c.getRowLength())) {
      row = CellUtil.cloneRow(c);
      sum.rows++;
    }
    int size = c.getRowLength() + c.getFamilyLength() + c.getQualifierLength() + c.getValueLength();
    sum.bytes += size;

    int needed = size + c.getTagsLength() + 5 * Integer.BYTES + Long.BYTES + 1;
    if (fields.capacity() < needed) {
      fields = ByteBuffer.allocate(needed);
    }
    fields.clear().putLong(options.ignoreTimestamps ? 0 : c.getTimestamp()).put(c.getTypeByte());
    put(c.getRowArray(), c.getRowOffset(), c.getRowLength());
    put(c.getFamilyArray(), c.getFamilyOffset(), c.getFamilyLength());
    put(c.getQualifierArray(), c.getQualifierOffset(), c.getQualifierLength());
    put(c.getValueArray(), c.getValueOffset(), c.getValueLength());
    put(c.getTagsArray(), c.getTagsOffset(), options.ignoreTags ? 0 : c.getTagsLength());
    sum.addCell(Hashing.farmHashFingerprint64().hashBytes(fields.array(), 0, fields.position()).asLong());
  }

  private void put(byte[] array, int offset, int length) {
    fields.putInt(length);
    if (length > 0) { // the offset of absent tags lies past the array's end
      fields.put(array, offset, length);
    }
  }
}
