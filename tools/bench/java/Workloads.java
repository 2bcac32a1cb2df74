import java.util.Arrays;

/** The programs of the workloads directory, step for step. */
final class Workloads {
    static void run(String kind, Bench m) {
        switch (kind) {
            case "trees" -> trees(m);
            case "ring" -> ring(m);
            case "cache" -> m.serveRequests(new Cache(m)::request);
            case "frag" -> frag(m);
            case "churn" -> churn(m);
            case "gcbench" -> GcBench.run(m);
            case "splay" -> new Splay().run(m);
            default -> throw new IllegalArgumentException("no workload of the kind " + kind);
        }
    }

    private static final class Tree {
        final Tree left, right;

        Tree(Tree left, Tree right) {
            this.left = left;
            this.right = right;
        }

        static Tree make(int depth) {
            if (depth == 0)
                return new Tree(null, null);
            Tree left = make(depth - 1), right = make(depth - 1);
            return new Tree(left, right);
        }

        static Tree makeSized(int nodes) {
            if (nodes == 0)
                return null;
            Tree left = makeSized(nodes / 2), right = makeSized((nodes - 1) / 2);
            return new Tree(left, right);
        }

        long count() {
            return 1 + (left == null ? 0 : left.count()) + (right == null ? 0 : right.count());
        }
    }

    private static void trees(Bench m) {
        m.openWindow();
        Tree kept = Tree.make(m.size);
        while (m.continues(1))
            for (int depth = 4; depth + 2 <= m.size; depth += 4) {
                long repeats = 1L << (m.size + 2 - depth);
                for (long i = 0; i < repeats && m.continues(depth < 12 ? 64 : 1); i++, m.operations++)
                    m.sum += Tree.make(depth).count();
            }
        m.sum += kept.count();
        m.closeWindowWithThroughput(m.sum);
    }

    private static void ring(Bench m) {
        long[][] ring = new long[m.size][];
        m.timeSteps(256, () -> {
            long r = m.nextRandom();
            long[] fresh = new long[128];
            for (int j = 0; j < fresh.length; j++)
                fresh[j] = r + j;

            int position = (int) (m.operations % ring.length);
            if (ring[position] != null)
                m.sum += ring[position][(int) (r & 127)];
            ring[position] = fresh;
        });
    }

    private static final class Scratch {
        Scratch next;
        long word0, word1, word2, word3, word4, word5, word6;

        static void request(Bench m) {
            long r = m.nextRandom(), sum = 0;
            Scratch head = null;
            for (int i = 0; i < 32; i++) {
                Scratch node = new Scratch();
                node.word0 = r + i;
                node.next = head;
                head = node;
            }
            for (; head != null; head = head.next)
                sum += head.word0;
            m.sum += sum;
        }
    }

    private static void churn(Bench m) {
        Tree old = Tree.makeSized(m.size);
        m.collectTogether();
        m.serveRequests(() -> Scratch.request(m));
        m.sum += old.count();
    }

    private static final class Cache {
        private record Value(byte[] payload, long length) {}

        private static final class Entry {
            Entry next;
            Value value;
            long key;
        }

        private final Bench m;
        private final Entry[] buckets;
        private final byte[] pattern = new byte[544];

        Cache(Bench m) {
            this.m = m;
            for (int i = 0; i < pattern.length; i++)
                pattern[i] = (byte) (31 * i + 7);
            buckets = new Entry[m.size];
            for (long key = 0; key < m.size; key++) {
                Value value = makeValue();
                Entry entry = new Entry();
                int bucket = bucketOf(key);
                entry.key = key;
                entry.value = value;
                entry.next = buckets[bucket];
                buckets[bucket] = entry;
            }
        }

        private int bucketOf(long key) {
            return (int) ((key * 0x9E3779B97F4A7C15L >>> 32) % buckets.length);
        }

        private Value makeValue() {
            long r = m.nextRandom();
            int length = 32 + (int) (r & 255), start = (int) (r >>> 8 & 255);
            return new Value(Arrays.copyOfRange(pattern, start, start + length), length);
        }

        private Entry find() {
            long key = (m.nextRandom() >>> 1) % buckets.length;
            Entry entry = buckets[bucketOf(key)];
            while (entry.key != key)
                entry = entry.next;
            return entry;
        }

        void request() {
            for (int i = 0; i < 4; i++) {
                Value v = find().value;
                m.sum += v.length + (v.payload[0] & 255) + (v.payload[(int) v.length - 1] & 255);
            }
            find().value = makeValue();
            Scratch.request(m);
        }
    }

    private static long[][] makeFilled(int words, int count) {
        long[][] objects = new long[count][];
        for (int i = 0; i < count; i++)
            Arrays.fill(objects[i] = new long[words], i);
        return objects;
    }

    private static long[][] makeAndThin(Bench m) {
        long[][] all = makeFilled(8, m.size);
        long[][] kept = new long[m.size == 1 << 24 ? 1700000 : m.size / 9 + 1000][];
        int keptCount = 0;
        for (long[] object : all)
            if ((m.nextRandom() >>> 1) % 10 == 0)
                kept[keptCount++] = object;
        return kept;
    }

    private static void frag(Bench m) {
        m.openWindow();
        long[][] smalls = makeAndThin(m);
        m.collectTogether();
        long[][] larges = makeFilled(128, m.size / 64);
        m.collectTogether();
        try {
            Thread.sleep(m.seconds > 0 ? (long) (m.seconds * 1000) : 4000);
        } catch (InterruptedException interruption) {
            throw new IllegalStateException(interruption);
        }
        m.closeWindow();
        for (long[][] objects : new long[][][] {smalls, larges})
            for (long[] object : objects)
                m.sum += object == null ? 0 : object[0];
    }

    private static final class GcBench {
        GcBench left, right;
        int i, j;

        private GcBench populate(int depth) {
            left = new GcBench();
            right = new GcBench();
            if (depth > 1) {
                left.populate(depth - 1);
                right.populate(depth - 1);
            }
            return this;
        }

        private static GcBench makeBottomUp(int depth) {
            if (depth == 0)
                return new GcBench();
            GcBench left = makeBottomUp(depth - 1), right = makeBottomUp(depth - 1);
            GcBench parent = new GcBench();
            parent.left = left;
            parent.right = right;
            return parent;
        }

        private long leftDepth() {
            return left == null ? 0 : 1 + left.leftDepth();
        }

        private long count() {
            return left == null ? 1 : 1 + left.count() + right.count();
        }

        static void run(Bench m) {
            m.openWindow();
            m.sum += makeBottomUp(m.size + 2).leftDepth();
            GcBench kept = new GcBench().populate(m.size);
            double[] doubles = new double[500000];
            for (int i = 0; i < doubles.length / 2; i++)
                doubles[i] = i;

            for (; m.continues(1); m.operations++)
                for (int depth = 4; depth <= m.size; depth += 2) {
                    long repeats = 2 * ((8L << m.size) - 1) / ((2L << depth) - 1);
                    for (long i = 0; i < repeats; i++)
                        m.sum += new GcBench().populate(depth).leftDepth();
                    for (long i = 0; i < repeats; i++)
                        m.sum += makeBottomUp(depth).leftDepth();
                }
            m.closeWindowWithThroughput(m.operations);
            m.sum += kept.count() + (long) Arrays.stream(doubles).sum();
        }
    }

    private static final class Splay {
        private static final class Node {
            Node less, greater;
            Tree payload;
            long key;

            boolean isBelow(long other) {
                return Long.compareUnsigned(key, other) < 0;
            }

            Node child(boolean greaterSide) {
                return greaterSide ? greater : less;
            }

            void setChild(boolean greaterSide, Node child) {
                if (greaterSide)
                    greater = child;
                else
                    less = child;
            }
        }

        private Node root;
        private long oldest;

        private static Node splay(Node root, long key) {
            Node lessTop = null, lessEnd = null, greaterTop = null, greaterEnd = null;

            while (root.key != key) {
                boolean side = root.isBelow(key);
                Node next = root.child(side);
                if (next != null && next.key != key && next.isBelow(key) == side) {
                    root.setChild(side, next.child(!side));
                    next.setChild(!side, root);
                    root = next;
                    next = root.child(side);
                }
                if (next == null)
                    break;
                if (side)
                    lessEnd = lessEnd == null ? (lessTop = root) : (lessEnd.greater = root);
                else
                    greaterEnd = greaterEnd == null ? (greaterTop = root) : (greaterEnd.less = root);
                root = next;
            }
            if (lessEnd != null) {
                lessEnd.greater = root.less;
                root.less = lessTop;
            }
            if (greaterEnd != null) {
                greaterEnd.less = root.greater;
                root.greater = greaterTop;
            }
            return root;
        }

        private void insert(long key) {
            Tree payload = Tree.make(5);
            Node fresh = new Node();
            fresh.key = key;
            fresh.payload = payload;
            if (root != null) {
                Node neighbour = splay(root, key);
                boolean side = neighbour.isBelow(key);
                fresh.setChild(side, neighbour.child(side));
                fresh.setChild(!side, neighbour);
                neighbour.setChild(side, null);
            }
            root = fresh;
        }

        private long take(long key) {
            Node found = splay(root, key);
            root = found.less == null ? found.greater : splay(found.less, key);
            if (found.less != null)
                root.greater = found.greater;
            return found.key + found.payload.count();
        }

        void run(Bench m) {
            oldest = m.random;
            for (int i = 0; i < m.size; i++)
                insert(m.nextRandom());
            m.timeSteps(64, () -> {
                insert(m.nextRandom());
                m.sum += take(oldest = Bench.successor(oldest));
            });
        }
    }
}
