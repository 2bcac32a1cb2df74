#!/bin/sh
# Java: HotSpot compiles a source file and runs it, with JIT and collector threads.
# shellcheck source=/dev/null
. "$(dirname "$0")/common"
cat >Job.java <<'END'
import java.nio.ByteBuffer;
import java.util.stream.LongStream;
import java.util.zip.CRC32;
public class Job {
    static long work(long x) {
        CRC32 sum = new CRC32();
        for (int round = 0; round < 50; round++) {
            ByteBuffer buffer = ByteBuffer.allocateDirect(80000);
            while (buffer.hasRemaining()) buffer.putLong(x = x * 16807 % 2147483647);
            sum.update(buffer.flip());
        }
        System.gc();
        return sum.getValue();
    }
    public static void main(String[] arguments) {
        System.out.println(LongStream.range(1, 5).parallel().map(Job::work).sum());
    }
}
END
$RUN java -Xmx64m Job.java
