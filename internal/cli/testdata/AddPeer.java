import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.replication.ReplicationPeerConfig;

/** AddPeer ID KEY PROPERTY VALUE adds a disabled replication peer, with a property of its own. */
public final class AddPeer {
  public static void main(String[] args) throws Exception {
    try (Connection connection = ConnectionFactory.createConnection(HBaseConfiguration.create())) {
      ReplicationPeerConfig peer =
          ReplicationPeerConfig.newBuilder().setClusterKey(args[1]).putConfiguration(args[2], args[3]).build();
      connection.getAdmin().addReplicationPeer(args[0], peer, false);
    }
    System.exit(0);
  }
}
