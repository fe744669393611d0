import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.apache.hadoop.hbase.NamespaceDescriptor;
import org.apache.hadoop.hbase.NamespaceExistException;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptor;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.TableDescriptor;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.util.Bytes;

/** Creates, drops and describes a table. */
record Schemas(Admin admin, TableName name) {
  void create(Wire.Table schema) throws IOException {
    createNamespace();
    TableDescriptorBuilder table = TableDescriptorBuilder.newBuilder(name);
    Wire.orEmpty(schema.attributes).forEach(table::setValue);
    for (Wire.Family f : Wire.orEmpty(schema.families)) {
      ColumnFamilyDescriptorBuilder family = ColumnFamilyDescriptorBuilder.newBuilder(Bytes.toBytes(f.name));
      Wire.orEmpty(f.settings).forEach(family::setValue);
      table.setColumnFamily(family.build());
    }
    if (Wire.orEmpty(schema.splits).isEmpty()) {
      admin.createTable(table.build());
    } else {
      admin.createTable(table.build(), schema.splits.toArray(byte[][]::new));
    }
  }

  private void createNamespace() throws IOException {
    String namespace = name.getNamespaceAsString();
    if (List.of(admin.listNamespaces()).contains(namespace)) {
      return;
    }
    try {
      admin.createNamespace(NamespaceDescriptor.create(namespace).build());
    } catch (NamespaceExistException e) {
      // Another test was quicker.
    }
  }

  void drop() throws IOException {
    if (!admin.tableExists(name)) {
      return;
    }
    if (admin.isTableEnabled(name)) {
      admin.disableTable(name);
    }
    admin.deleteTable(name);
  }

  Wire.Description describe() throws IOException {
    TableDescriptor table = admin.getDescriptor(name);
    StringBuilder schema = new StringBuilder();
    schema.append(withDefaults(Map.of(), table.getValues())).append('\n');
    for (ColumnFamilyDescriptor family : table.getColumnFamilies()) {
      schema.append(family.getNameAsString())
          .append(' ').append(withDefaults(ColumnFamilyDescriptorBuilder.getDefaultValues(), family.getValues()))
          .append(' ').append(new TreeMap<>(family.getConfiguration())).append('\n');
    }
    Wire.Description description = new Wire.Description();
    description.schema = schema.toString();
    description.splits = new Regions(admin, name).list().stream().skip(1)
        .map(region -> Bytes.toStringBinary(region.start) + "\n").collect(Collectors.joining());
    return description;
  }

  /** Sorts settings, so that neither their order nor naming a default changes the text. */
  private static Map<String, String> withDefaults(Map<String, String> defaults, Map<Bytes, Bytes> values) {
    Map<String, String> all = new TreeMap<>(defaults);
    values.forEach((key, value) -> all.put(Bytes.toStringBinary(key.get()), Bytes.toStringBinary(value.get())));
    return all;
  }
}
