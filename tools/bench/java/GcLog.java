import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * The JVM's own log of this run. A pause is a collector's safepoint with the time to reach it, as
 * Tinge's is.
 */
final class GcLog {
    private static final Pattern TIME = Pattern.compile("^\\[ *(\\d+)ns *\\]");
    private static final Pattern PAUSE = Pattern.compile("Safepoint \"(?:Z|G1).*Total: (\\d+) ns");
    private static final Pattern STALL =
        Pattern.compile("(?:Allocation|Relocation) Stall \\(.*\\) ([0-9.]+)ms$");
    private static final Pattern CYCLE =
        Pattern.compile("((Garbage|Minor|Major) Collection|Pause (Young|Full|Remark)) .*->");

    private final List<String> lines;
    private final boolean canStall =
        ManagementFactory.getRuntimeMXBean().getInputArguments().contains("-XX:+UseZGC");

    private static Path path() {
        return Path.of(System.getProperty("bench.logs"), ProcessHandle.current().pid() + ".log");
    }

    static void deleteOnExit() {
        path().toFile().deleteOnExit();
    }

    GcLog() throws IOException {
        lines = Files.readAllLines(path());
    }

    /** The JSON members for what overlapped that span of System.nanoTime(). */
    String describe(long startNs, long endNs) {
        Histogram pauses = new Histogram(), stalls = new Histogram();
        long cycles = 0;

        for (String line : lines) {
            Matcher time = TIME.matcher(line), pause = PAUSE.matcher(line);
            Matcher stall = STALL.matcher(line);
            long endedNs = time.find() ? Long.parseLong(time.group(1)) : Long.MIN_VALUE;

            if (endedNs < startNs)
                continue;
            if (pause.find()) {
                long ns = Long.parseLong(pause.group(1));
                if (endedNs - ns < endNs)
                    pauses.add(ns);
            } else if (stall.find()) {
                long ns = Math.round(Double.parseDouble(stall.group(1)) * 1e6);
                if (endedNs - ns < endNs)
                    stalls.add(ns);
            } else if (endedNs < endNs && CYCLE.matcher(line).find()) {
                cycles++;
            }
        }
        return "\"cycles\":" + cycles + ",\"pauses\":" + pauses.asDelays()
            + (canStall ? ",\"stalls\":" + stalls.asDelays() + ",\"memory_wait_max_ns\":" + stalls.maxNs
                        : "");
    }
}
