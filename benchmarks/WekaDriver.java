import java.io.BufferedReader;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.StringJoiner;
import weka.classifiers.Classifier;
import weka.core.Instances;

/**
 * Fits a Weka classifier on subsets of a table. weka.py runs it.
 *
 * <p>Arguments: the class name, an ARFF file, a file with a subset's row positions on each line, and then
 * "predict", or "time" and a number of seconds.
 */
public class WekaDriver {
    private static volatile long correct;  // keeps the compiler from dropping the predictions

    public static void main(String[] args) throws Exception {
        Instances table;
        try (BufferedReader reader = Files.newBufferedReader(Path.of(args[1]))) {
            table = new Instances(reader);
        }
        table.setClassIndex(table.numAttributes() - 1);
        List<int[]> subsets = Files.readAllLines(Path.of(args[2])).stream()
            .map(line -> Arrays.stream(line.split(" ")).mapToInt(Integer::parseInt).toArray())
            .toList();
        Class<? extends Classifier> kind = Class.forName(args[0]).asSubclass(Classifier.class);
        if (args[3].equals("time")) {
            double seconds = Double.parseDouble(args[4]);
            microseconds(kind, table, subsets, 2 * seconds);  // warms the virtual machine
            System.out.println(microseconds(kind, table, subsets, seconds));
            return;
        }
        for (int[] rows : subsets) {
            Classifier model = fit(kind, table, rows);
            StringJoiner line = new StringJoiner(" ");
            for (int row = 0; row < table.numInstances(); row++) {
                line.add(Integer.toString((int) model.classifyInstance(table.instance(row))));
            }
            System.out.println(line);
        }
    }

    private static Classifier fit(Class<? extends Classifier> kind, Instances table, int[] rows) throws Exception {
        Instances subset = new Instances(table, rows.length);
        for (int row : rows) {
            subset.add(table.instance(row));
        }
        Classifier model = kind.getConstructor().newInstance();
        model.buildClassifier(subset);
        return model;
    }

    /** This thread's processor time to fit on a subset and score on the table, in the quickest pass. */
    private static double microseconds(
        Class<? extends Classifier> kind, Instances table, List<int[]> subsets, double seconds
    ) throws Exception {
        ThreadMXBean clock = ManagementFactory.getThreadMXBean();
        long end = clock.getCurrentThreadCpuTime() + (long) (seconds * 1e9);
        long quickest = Long.MAX_VALUE;
        do {
            long start = clock.getCurrentThreadCpuTime();
            long hits = 0;
            for (int[] rows : subsets) {
                Classifier model = fit(kind, table, rows);
                for (int row = 0; row < table.numInstances(); row++) {
                    hits += model.classifyInstance(table.instance(row)) == table.instance(row).classValue() ? 1 : 0;
                }
            }
            correct = hits;
            quickest = Math.min(quickest, clock.getCurrentThreadCpuTime() - start);
        } while (clock.getCurrentThreadCpuTime() < end);
        return quickest / 1e3 / subsets.size();
    }
}
