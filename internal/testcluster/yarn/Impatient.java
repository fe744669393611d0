import org.apache.hadoop.mapreduce.v2.api.records.TaskAttemptId;
import org.apache.hadoop.mapreduce.v2.api.records.TaskId;
import org.apache.hadoop.mapreduce.v2.app.speculate.LegacyTaskRuntimeEstimator;

/** Takes every running task for a straggler, so that speculation is certain to start. */
public final class Impatient extends LegacyTaskRuntimeEstimator {
  @Override
  public long thresholdRuntime(TaskId task) {
    return 0;
  }

  @Override
  public long estimatedRuntime(TaskAttemptId attempt) {
    return 86_400_000;
  }

  @Override
  public long estimatedNewAttemptRuntime(TaskId task) {
    return 1;
  }
}
