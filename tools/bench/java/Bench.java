import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.StringJoiner;
import java.util.concurrent.Phaser;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;

/**
 * A runner for the JVM: it takes the flags of runner/main.c and prints the same JSON. An instance is
 * one mutator, and its methods are those of runner/mutator.h.
 */
final class Bench implements Runnable {
    record Snapshot(long wallNs, long cpuNs) {
        static Snapshot take() {
            long cpuNs = ProcessHandle.current().info().totalCpuDuration().orElseThrow().toNanos();
            return new Snapshot(System.nanoTime(), cpuNs);
        }

        String describeUntil(Snapshot end) {
            return "\"wall_ns\":" + (end.wallNs - wallNs) + ",\"cpu_ns\":" + (end.cpuNs - cpuNs);
        }
    }

    private static final Map<String, String> flags = new HashMap<>();
    private static final AtomicLong flatOutWork = new AtomicLong();
    private static Phaser meeting;
    private static Snapshot runStart, flatOutStart, flatOutEnd, windowStart, windowEnd;
    private static long pssBytes;

    final int size = Math.toIntExact(count("size"));
    final double seconds = Double.parseDouble(flags.getOrDefault("seconds", "0"));
    final Histogram latency = new Histogram();
    long random, sum, operations;

    private final long planned = count("operations"), rate = count("rate");
    private final boolean sleeps = Boolean.parseBoolean(flags.get("sleep"));
    private final int index;
    private long deadlineNs;

    private Bench(int index) {
        this.index = index;
        random = 88172645463325252L + count("seed") + index;
    }

    private static long count(String flag) {
        return Long.parseUnsignedLong(flags.getOrDefault(flag, "0"));
    }

    static long successor(long x) {
        x ^= x << 13;
        x ^= x >>> 7;
        return x ^ x << 17;
    }

    long nextRandom() {
        return random = successor(random);
    }

    private void meet(Runnable once) {
        meeting.arriveAndAwaitAdvance();
        if (index == 0)
            once.run();
        meeting.arriveAndAwaitAdvance();
    }

    void collectTogether() {
        meet(System::gc);
    }

    void openWindow() {
        meet(() -> windowStart = Snapshot.take());
        deadlineNs = windowStart.wallNs + (long) (seconds * 1e9);
    }

    void closeWindow() {
        meet(() -> {
            windowEnd = Snapshot.take();
            pssBytes = readPssBytes();
        });
    }

    void closeWindowWithThroughput(long work) {
        flatOutWork.addAndGet(work);
        closeWindow();
        meet(() -> {
            flatOutStart = windowStart;
            flatOutEnd = windowEnd;
        });
    }

    boolean continues(int stride) {
        if (seconds == 0)
            return operations < planned;
        return (operations & (stride - 1)) != 0 || System.nanoTime() < deadlineNs;
    }

    /** A window of steps made flat out, each one timed. */
    void timeSteps(int stride, Runnable step) {
        openWindow();
        for (long startNs = System.nanoTime(); continues(stride); operations++) {
            step.run();
            long endNs = System.nanoTime();
            latency.add(endNs - startNs);
            startNs = endNs;
        }
        closeWindowWithThroughput(operations);
    }

    private void servePaced(Runnable request, long requests, Histogram into) {
        double intervalNs = 1e9 / rate;
        long startNs = System.nanoTime(), nowNs = startNs;

        for (long i = 0; i < requests; i++) {
            long dueNs = startNs + (long) ((i + 1) * intervalNs);
            for (; nowNs < dueNs; nowNs = System.nanoTime())
                if (sleeps)
                    LockSupport.parkNanos(dueNs - nowNs);
            request.run();
            nowNs = System.nanoTime();
            into.add(nowNs - dueNs);
        }
    }

    void serveRequests(Runnable request) {
        if (rate == 0) {
            for (openWindow(); continues(256); operations++)
                request.run();
            closeWindowWithThroughput(operations);
            return;
        }
        long closed = count("closed");
        meet(() -> flatOutStart = Snapshot.take());
        for (long i = 0; i < closed; i++)
            request.run();
        flatOutWork.addAndGet(closed);
        meet(() -> flatOutEnd = Snapshot.take());

        servePaced(request, Math.min(rate, planned), new Histogram());
        openWindow();
        servePaced(request, planned, latency);
        operations = planned;
        closeWindow();
    }

    private static long readPssBytes() {
        try {
            for (String line : Files.readAllLines(Path.of("/proc/self/smaps_rollup")))
                if (line.startsWith("Pss:"))
                    return Long.parseLong(line.replaceAll("\\D", "")) * 1024;
            return 0;
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    @Override
    public void run() {
        Workloads.run(flags.get("kind"), this);
    }

    private static String describeSpan(GcLog log, Snapshot start, Snapshot end) {
        return start.describeUntil(end) + "," + log.describe(start.wallNs, end.wallNs);
    }

    private static String report(Bench[] mutators) throws IOException {
        StringJoiner result = new StringJoiner(",", "{", "}");
        StringJoiner threads = new StringJoiner(",", "[", "]");
        Histogram latency = new Histogram();
        GcLog log = new GcLog();

        for (Bench m : mutators) {
            threads.add("{\"operations\":" + m.operations + ",\"checksum\":\""
                + String.format("%016x", m.sum) + "\"}");
            latency.merge(m.latency);
        }
        result.add("\"runtime\":\"JDK " + Runtime.version() + "\"");
        result.add("\"run\":{" + describeSpan(log, runStart, windowEnd) + "}");
        result.add("\"window\":{" + describeSpan(log, windowStart, windowEnd) + "}");
        if (flatOutWork.get() > 0)
            result.add("\"flat_out\":{" + flatOutStart.describeUntil(flatOutEnd) + ",\"per_second\":"
                + flatOutWork.get() * 1e9 / (flatOutEnd.wallNs - flatOutStart.wallNs) + "}");
        if (latency.count > 0)
            result.add("\"latency\":" + latency.asLatency());
        result.add("\"threads\":" + threads).add("\"pss_bytes\":" + pssBytes);
        result.add("\"live_bytes\":" + Long.getLong("bench.live"));
        return result.add("\"max_heap_bytes\":" + Runtime.getRuntime().maxMemory()).toString();
    }

    public static void main(String[] arguments) throws IOException, InterruptedException {
        GcLog.deleteOnExit();
        Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> {
            try {
                System.err.println(failure);
            } finally {
                System.exit(1);
            }
        });
        for (String argument : arguments) {
            String[] parts = argument.substring("--".length()).split("=", 2);
            flags.put(parts[0], parts[1]);
        }

        Bench[] mutators = new Bench[(int) count("threads")];
        Thread[] threads = new Thread[mutators.length];
        meeting = new Phaser(mutators.length);
        for (int i = 0; i < mutators.length; i++)
            threads[i] = new Thread(mutators[i] = new Bench(i));

        runStart = Snapshot.take();
        for (Thread thread : threads)
            thread.start();
        for (Thread thread : threads)
            thread.join();
        System.out.println(report(mutators));
    }
}
