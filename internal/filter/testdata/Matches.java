import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Base64;
import java.util.regex.PatternSyntaxException;
import org.apache.hadoop.hbase.filter.ByteArrayComparable;
import org.apache.hadoop.hbase.filter.ParseFilter;

/**
 * Reads lines of Base64 words: a comparator, then values. Prints for each line "invalid", or a 1
 * or 0 for each value, as it matches or not.
 */
public class Matches {
  public static void main(String[] args) throws Exception {
    for (String line : Files.readAllLines(Paths.get(args[0]))) {
      String[] words = line.split(" ", -1);
      StringBuilder out = new StringBuilder();
      try {
        ByteArrayComparable comparator = ParseFilter.createComparator(Base64.getDecoder().decode(words[0]));
        for (int i = 1; i < words.length; i++) {
          out.append(comparator.compareTo(Base64.getDecoder().decode(words[i])) == 0 ? '1' : '0');
        }
      } catch (PatternSyntaxException e) {
        out.append("invalid");
      }
      System.out.println(out);
    }
  }
}
