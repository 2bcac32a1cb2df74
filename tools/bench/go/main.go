// A runner for Go: it takes the flags of runner/main.c and prints the same JSON. A mutator's
// methods are those of runner/mutator.h.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"math"
	"math/bits"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

var (
	kind       = flag.String("kind", "", "the program to run")
	size       = flag.Int("size", 0, "of each thread's long-lived data")
	closed     = flag.Uint64("closed", 0, "requests made flat out")
	planned    = flag.Uint64("operations", 0, "steps in the recorded window")
	rate       = flag.Uint64("rate", 0, "paced requests a second")
	sleeps     = flag.Bool("sleep", false, "sleep until a paced request is due")
	threads    = flag.Int("threads", 1, "copies of the workload")
	seed       = flag.Uint64("seed", 0, "added to the first random number")
	seconds    = flag.Float64("seconds", 0, "the length of the window, if not 0")
	maxHeap    = flag.Int64("max-heap", 0, "the heap's soft limit, if not 0")
	heapFactor = flag.Float64("heap-factor", 2, "the heap's goal over the live data")
	noLimit    = flag.Bool("no-limit", false, "leave the heap to Go's defaults")
)

type object = map[string]interface{}

var epoch = time.Now()

func nowNs() uint64 { return uint64(time.Since(epoch)) }

const precision = 7

// A histogram keeps durations to within 1%, in the buckets of runner/histogram.h.
type histogram struct {
	count, maxNs uint64
	buckets      [(64 - precision + 1) << precision]uint64
}

func (h *histogram) add(ns, times uint64) {
	shift := bits.Len64(ns|1<<precision) - 1 - precision
	h.buckets[shift<<precision+int(ns>>shift)] += times
	h.count += times
	if ns > h.maxNs {
		h.maxNs = ns
	}
}

func (h *histogram) merge(other *histogram) {
	for i, count := range other.buckets {
		h.buckets[i] += count
	}
	h.count += other.count
	h.add(other.maxNs, 0)
}

func (h *histogram) quantile(fraction float64) uint64 {
	var seen uint64
	for i, count := range h.buckets {
		if seen += count; float64(seen) < fraction*float64(h.count) {
			continue
		}
		top := uint64(i)
		if shift := i>>precision - 1; shift > 0 {
			top = uint64(i-shift<<precision+1)<<shift - 1
		}
		if top < h.maxNs {
			return top
		}
		break
	}
	return h.maxNs
}

type snapshot struct {
	wallNs, cpuNs uint64
	collections   debug.GCStats
	pauses        *metrics.Float64Histogram
}

func takeSnapshot() (s snapshot) {
	var usage syscall.Rusage
	samples := []metrics.Sample{{Name: "/gc/pauses:seconds"}}

	metrics.Read(samples)
	debug.ReadGCStats(&s.collections)
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		log.Fatal(err)
	}
	s.pauses = samples[0].Value.Float64Histogram()
	s.cpuNs = uint64(usage.Utime.Nano() + usage.Stime.Nano())
	s.wallNs = nowNs()
	return s
}

// Go gives pauses in coarse buckets, and each is taken at its bucket's lower edge.
func describeSpan(start, end snapshot) object {
	var pauses histogram
	for i, count := range end.pauses.Counts {
		if count -= start.pauses.Counts[i]; count > 0 {
			pauses.add(uint64(math.Max(end.pauses.Buckets[i], 0)*1e9), count)
		}
	}
	return object{
		"wall_ns": end.wallNs - start.wallNs,
		"cpu_ns":  end.cpuNs - start.cpuNs,
		"cycles":  end.collections.NumGC - start.collections.NumGC,
		"pauses": object{
			"count":    pauses.count,
			"total_ns": end.collections.PauseTotal - start.collections.PauseTotal,
			"p99_ns":   pauses.quantile(0.99),
			"max_ns":   pauses.maxNs,
		},
	}
}

func readPssBytes() (kib uint64) {
	rollup, _ := os.ReadFile("/proc/self/smaps_rollup")
	if _, rest, found := strings.Cut(string(rollup), "\nPss:"); found {
		fmt.Sscan(rest, &kib)
	}
	return kib * 1024
}

// Written inside meet, while the other mutators wait.
var (
	runStart, flatOutStart, flatOutEnd, windowStart, windowEnd snapshot
	pssBytes                                                   uint64
)

var flatOutWork uint64

var meeting = struct {
	*sync.Cond
	waiting, round int
}{Cond: sync.NewCond(new(sync.Mutex))}

// meet waits for every mutator, and the last to come calls once.
func meet(once func()) {
	meeting.L.Lock()
	defer meeting.L.Unlock()
	round := meeting.round
	if meeting.waiting++; meeting.waiting == *threads {
		once()
		meeting.waiting, meeting.round = 0, round+1
		meeting.Broadcast()
	}
	for meeting.round == round {
		meeting.Wait()
	}
}

type mutator struct {
	random, sum, operations, deadlineNs uint64
	latency                             histogram
}

func advance(state *uint64) uint64 {
	x := *state
	x ^= x << 13
	x ^= x >> 7
	x ^= x << 17
	*state = x
	return x
}

func (m *mutator) openWindow() {
	meet(func() { windowStart = takeSnapshot() })
	if *seconds > 0 {
		m.deadlineNs = windowStart.wallNs + uint64(*seconds*1e9)
	}
}

func (m *mutator) closeWindow() {
	meet(func() { windowEnd, pssBytes = takeSnapshot(), readPssBytes() })
}

func (m *mutator) closeWindowWithThroughput(work uint64) {
	atomic.AddUint64(&flatOutWork, work)
	m.closeWindow()
	meet(func() { flatOutStart, flatOutEnd = windowStart, windowEnd })
}

func (m *mutator) continues(stride uint64) bool {
	if m.deadlineNs == 0 {
		return m.operations < *planned
	}
	return m.operations&(stride-1) != 0 || nowNs() < m.deadlineNs
}

// timeSteps is a window of steps made flat out, each one timed.
func (m *mutator) timeSteps(stride uint64, step func()) {
	m.openWindow()
	for startNs := nowNs(); m.continues(stride); m.operations++ {
		step()
		endNs := nowNs()
		m.latency.add(endNs-startNs, 1)
		startNs = endNs
	}
	m.closeWindowWithThroughput(m.operations)
}

// sleepFor asks the kernel, since time.Sleep rounds an idle wait up to a millisecond. A signal may
// end it early.
func sleepFor(ns uint64) {
	duration := syscall.NsecToTimespec(int64(ns))
	_ = syscall.Nanosleep(&duration, nil)
}

func servePaced(request func(), requests uint64, latency *histogram) {
	intervalNs := 1e9 / float64(*rate)
	startNs := nowNs()
	for i, now := uint64(0), startNs; i < requests; i++ {
		dueNs := startNs + uint64(float64(i+1)*intervalNs)
		for ; now < dueNs; now = nowNs() {
			if *sleeps {
				sleepFor(dueNs - now)
			}
		}
		request()
		now = nowNs()
		latency.add(now-dueNs, 1)
	}
}

func (m *mutator) serveRequests(request func()) {
	if *rate == 0 {
		for m.openWindow(); m.continues(256); m.operations++ {
			request()
		}
		m.closeWindowWithThroughput(m.operations)
		return
	}
	meet(func() { flatOutStart = takeSnapshot() })
	for i := uint64(0); i < *closed; i++ {
		request()
	}
	atomic.AddUint64(&flatOutWork, *closed)
	meet(func() { flatOutEnd = takeSnapshot() })

	warmUp := *rate
	if *planned < warmUp {
		warmUp = *planned
	}
	servePaced(request, warmUp, new(histogram))
	m.openWindow()
	servePaced(request, *planned, &m.latency)
	m.operations = *planned
	m.closeWindow()
}

func report(mutators []mutator) object {
	var latency histogram
	var results []object
	for i := range mutators {
		m := &mutators[i]
		latency.merge(&m.latency)
		results = append(results,
			object{"operations": m.operations, "checksum": fmt.Sprintf("%016x", m.sum)})
	}
	result := object{
		"runtime":   runtime.Version(),
		"run":       describeSpan(runStart, windowEnd),
		"window":    describeSpan(windowStart, windowEnd),
		"threads":   results,
		"pss_bytes": pssBytes,
	}
	if flatOutWork > 0 {
		span := describeSpan(flatOutStart, flatOutEnd)
		span["per_second"] = float64(flatOutWork) * 1e9 / float64(flatOutEnd.wallNs-flatOutStart.wallNs)
		result["flat_out"] = span
	}
	if latency.count > 0 {
		figures := object{"count": latency.count, "max_ns": latency.maxNs}
		for _, digits := range strings.Fields("50 75 90 95 98 99 995 998 999 9995 9998 9999 99995 99999") {
			fraction, _ := strconv.ParseFloat("0."+digits, 64)
			figures["p"+digits+"_ns"] = latency.quantile(fraction)
		}
		result["latency"] = figures
	}
	return result
}

func main() {
	flag.Parse()
	workload := workloads[*kind]
	if workload == nil {
		log.Fatalf("no workload of the kind %q", *kind)
	}
	if *maxHeap > 0 {
		debug.SetGCPercent(-1)
		debug.SetMemoryLimit(*maxHeap)
	} else if !*noLimit {
		debug.SetGCPercent(int(math.Round(100 * (*heapFactor - 1))))
	}

	var running sync.WaitGroup
	mutators := make([]mutator, *threads)
	runStart = takeSnapshot()
	for i := range mutators {
		mutators[i].random = 88172645463325252 + *seed + uint64(i)
		running.Add(1)
		go func(m *mutator) {
			defer running.Done()
			workload(m)
		}(&mutators[i])
	}
	running.Wait()
	if err := json.NewEncoder(os.Stdout).Encode(report(mutators)); err != nil {
		log.Fatal(err)
	}
}
