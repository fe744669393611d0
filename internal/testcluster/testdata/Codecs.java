import java.nio.file.Files;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.SequenceFile;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.compress.CompressionCodec;
import org.apache.hadoop.util.ReflectionUtils;

/** Writes each codec's class name to a SequenceFile in that codec, and prints what it reads back. */
public class Codecs {
  public static void main(String[] codecs) throws Exception {
    Configuration conf = new Configuration();
    for (String name : codecs) {
      Path file = new Path(Files.createTempDirectory("codec").resolve("file").toUri());
      CompressionCodec codec = (CompressionCodec) ReflectionUtils.newInstance(Class.forName(name), conf);
      try (SequenceFile.Writer writer = SequenceFile.createWriter(conf, SequenceFile.Writer.file(file),
          SequenceFile.Writer.keyClass(Text.class), SequenceFile.Writer.valueClass(Text.class),
          SequenceFile.Writer.compression(SequenceFile.CompressionType.BLOCK, codec))) {
        writer.append(new Text("key"), new Text(name));
      }
      try (SequenceFile.Reader reader = new SequenceFile.Reader(conf, SequenceFile.Reader.file(file))) {
        Text value = new Text();
        while (reader.next(new Text(), value)) {
          System.out.println(value);
        }
      }
    }
  }
}
