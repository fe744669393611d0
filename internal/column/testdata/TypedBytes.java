import java.math.BigDecimal;
import org.apache.hadoop.hbase.util.Bytes;

/** Takes pairs of a type and a text, and prints in hex what Bytes stores for each. */
public class TypedBytes {
  public static void main(String[] args) {
    for (int i = 0; i < args.length; i += 2) {
      System.out.println(Bytes.toHex(stored(args[i], args[i + 1])));
    }
  }

  static byte[] stored(String type, String text) {
    switch (type) {
      case "short": return Bytes.toBytes(Short.parseShort(text));
      case "int": return Bytes.toBytes(Integer.parseInt(text));
      case "long": return Bytes.toBytes(Long.parseLong(text));
      case "float": return Bytes.toBytes(Float.parseFloat(text));
      case "double": return Bytes.toBytes(Double.parseDouble(text));
      case "bool": return Bytes.toBytes(Boolean.parseBoolean(text));
      case "decimal": return Bytes.toBytes(new BigDecimal(text));
      default: throw new IllegalArgumentException(type);
    }
  }
}
