import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/**
 * Jobs FILE runs HBase's own tools in one JVM, in no fixed order. Each line of the file is a tool's
 * name and its arguments, separated by tabs.
 */
public final class Jobs {
  public static void main(String[] args) throws Exception {
    ExecutorService pool = Executors.newFixedThreadPool(3);
    List<Future<Void>> jobs = new ArrayList<>();
    for (String line : Files.readAllLines(Path.of(args[0]))) {
      jobs.add(pool.submit(() -> run(line.split("\t"))));
    }
    for (Future<Void> job : jobs) {
      job.get();
    }
    System.exit(0);
  }

  private static Void run(String[] words) throws Exception {
    Class<?> type = Class.forName("org.apache.hadoop.hbase.mapreduce." + words[0]);
    Tool tool = (Tool) type.getConstructor().newInstance();
    String[] arguments = Arrays.copyOfRange(words, 1, words.length);
    if (ToolRunner.run(HBaseConfiguration.create(), tool, arguments) != 0) {
      throw new IllegalStateException("failed: " + String.join(" ", words));
    }
    return null;
  }
}
