import com.google.gson.FieldNamingPolicy;
import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import com.google.gson.JsonDeserializer;
import com.google.gson.JsonNull;
import com.google.gson.JsonPrimitive;
import com.google.gson.JsonSerializer;
import com.google.gson.annotations.SerializedName;
import java.util.Base64;
import java.util.List;
import java.util.Map;

/** The Go types of pipe.go and types.go as JSON. Go's nil is null, and bytes are base64. */
final class Wire {
  static final Gson GSON = new GsonBuilder()
      .setFieldNamingPolicy(FieldNamingPolicy.UPPER_CAMEL_CASE)
      .serializeNulls()
      .registerTypeAdapter(byte[].class, (JsonDeserializer<byte[]>) (json, type, context) ->
          Base64.getDecoder().decode(json.getAsString()))
      .registerTypeAdapter(byte[].class, (JsonSerializer<byte[]>) (bytes, type, context) ->
          bytes.length == 0 ? JsonNull.INSTANCE : new JsonPrimitive(Base64.getEncoder().encodeToString(bytes)))
      .create();

  static byte[] orEmpty(byte[] bytes) {
    return bytes == null ? new byte[0] : bytes;
  }

  static <T> List<T> orEmpty(List<T> list) {
    return list == null ? List.of() : list;
  }

  static Map<String, String> orEmpty(Map<String, String> map) {
    return map == null ? Map.of() : map;
  }

  static final class Request {
    @SerializedName("ID") int id;
    String op, table;
    byte[] key;
    List<byte[]> rows;
    List<Cell> cells;
    Table schema;
    Scan scan;
    Rows fill;
    long timestamp;
  }

  static final class Reply {
    @SerializedName("ID") int id;
    String error;
    Object result;
  }

  static final class Table {
    List<Family> families;
    Map<String, String> attributes;
    List<byte[]> splits;
  }

  static final class Family {
    String name;
    Map<String, String> settings;
  }

  static final class Description {
    String schema, splits;
  }

  static final class Cell {
    byte[] row, qualifier, value, tags;
    String family;
    long timestamp;
    byte type;
    @SerializedName("TTL") long ttl;
  }

  static final class Column {
    String family;
    byte[] qualifier;
  }

  static final class Scan {
    byte[] start, stop;
    List<Column> columns;
    long minTime, maxTime;
    int versions;
    boolean raw, ignoreTimestamps, ignoreTags;
    String filter;
  }

  static final class Region {
    String encodedName, server;
    byte[] start, stop;
  }

  static final class Rows {
    String family;
    int count, columns, valueSize;
    long seed;
  }
}
