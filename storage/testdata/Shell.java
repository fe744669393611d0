import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.fs.FsShell;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hdfs.DistributedFileSystem;

/**
 * Runs several commands of Hadoop's FsShell in one JVM. A ";" ends each but the last. The extra
 * command -stripe FOLDER turns on erasure coding.
 */
public class Shell {
  public static void main(String[] args) throws Exception {
    FsShell shell = new FsShell(HBaseConfiguration.create());
    List<String> command = new ArrayList<>();
    for (int i = 0; i <= args.length; i++) {
      if (i < args.length && !args[i].equals(";")) {
        command.add(args[i]);
        continue;
      }
      if (command.get(0).equals("-stripe")) {
        Path folder = new Path(command.get(1));
        ((DistributedFileSystem) folder.getFileSystem(shell.getConf())).setErasureCodingPolicy(folder, "RS-6-3-1024k");
      } else if (shell.run(command.toArray(new String[0])) != 0) {
        System.exit(1);
      }
      command.clear();
    }
    System.exit(0);
  }
}
