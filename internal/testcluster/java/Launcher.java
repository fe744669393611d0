import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.concurrent.locks.LockSupport;

/**
 * Launcher PARENT_PID CLASS ARGS... runs a main class, and halts once that process is no longer its
 * parent. It polls because a thread that blocked on stdin would delay every exit by 300 ms, which
 * benchmarks would charge to the Java tools.
 */
public final class Launcher {
  public static void main(String[] args) throws Exception {
    long parent = Long.parseLong(args[0]);
    Thread watchdog = new Thread(() -> haltWithout(parent), "watchdog");
    watchdog.setDaemon(true);
    watchdog.start();

    Method main = Class.forName(args[1]).getMethod("main", String[].class);
    main.setAccessible(true);
    try {
      main.invoke(null, (Object) Arrays.copyOfRange(args, 2, args.length));
    } catch (InvocationTargetException e) {
      e.getCause().printStackTrace();
      System.exit(1); // whatever threads it left running
    }
  }

  private static void haltWithout(long parent) {
    while (ProcessHandle.current().parent().map(p -> p.pid() == parent).orElse(false)) {
      LockSupport.parkNanos(250_000_000);
    }
    Runtime.getRuntime().halt(1);
  }
}
