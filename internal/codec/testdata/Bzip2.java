import java.io.FileOutputStream;
import java.io.OutputStream;
import org.apache.hadoop.io.compress.bzip2.CBZip2OutputStream;

/** Writes hadoop.bz2 with Hadoop's encoder, which randomizes the repetitive blocks. */
public final class Bzip2 {
  public static void main(String[] args) throws Exception {
    OutputStream file = new FileOutputStream("hadoop.bz2");
    file.write("BZ".getBytes());
    try (OutputStream out = new CBZip2OutputStream(file, 4)) {
      out.write("abc".repeat(200_000).getBytes());
      out.write(new byte[1000]);
      for (int i = 0; i < 1000; i++) {
        out.write(i * i / 7);
      }
    }
  }
}
