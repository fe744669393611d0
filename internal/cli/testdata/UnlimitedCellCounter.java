import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.mapreduce.CellCounter;
import org.apache.hadoop.mapreduce.counters.Limits;

/** Runs CellCounter without Hadoop's limit of 120 counters, which no -D key lifts in a local job. */
public class UnlimitedCellCounter {
  public static void main(String[] args) throws Exception {
    Configuration limits = new Configuration();
    limits.setInt("mapreduce.job.counters.max", Integer.MAX_VALUE);
    Limits.init(limits);
    CellCounter.main(args);
  }
}
