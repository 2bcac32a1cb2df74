/* trace_writer.c: a trace's life: which file it gets, and when events go there.
 *
 * A path without %p belongs to the first process that claims it. Any other writes to PATH.PID, and
 * only once it has run a cycle, so that a script's many short commands leave no litter. */
#include "telemetry/trace_writer.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/sys.h"
#include "telemetry/counters.h"
#include "telemetry/path.h"
#include "telemetry/trace.h"
#include "telemetry/trace_file.h"
#include "telemetry/trace_format.h"

#include <errno.h>
#include <inttypes.h>

#define FLUSH_EVERY_NS UINT64_C(100000000)
#define MANY_EVENTS (TINGE_TRACE_RING_EVENTS / 8)
#define TEXT_BYTES (64 * 1024)
#define MOST_EXIT_WAIT_MS 1000

TINGE_OF_HEAP _Atomic bool tinge_tracing_;
TINGE_OF_HEAP tinge_trace_ring *tinge_trace_events_;
TINGE_OF_HEAP uint32_t tinge_trace_serial_;

/* Written before `tinge_tracing` publishes it, or by a child's only thread. After that `locked`
 * guards what follows it. */
typedef struct trace_writer {
    tinge_trace_ring ring;
    tinge_path path;
    tinge_trace_header header;
    _Atomic uint64_t flushed_ns; /* relaxed: it only spaces the writes */

    _Atomic bool locked;
    bool claimed, needs_cycle, finished;
    uint64_t cycles_before, drops_written;
    int failure; /* after one, nothing more is written */
    tinge_trace_file file;
    tinge_text json; /* what is composed and not yet written */
    char json_bytes[TEXT_BYTES];
} trace_writer;

TINGE_OF_HEAP static trace_writer *writer_;
#define writer TINGE_IN_HEAP(writer_)

static bool try_lock(void)
{
    /* Acquire pairs with the release in unlock(). */
    return !atomic_exchange_explicit(&writer->locked, true, memory_order_acquire);
}

static void unlock(void)
{
    /* Release pairs with the acquire in try_lock(). */
    atomic_store_explicit(&writer->locked, false, memory_order_release);
}

/* A child of vfork, or of a fork that left the heap behind, sees its parent's trace. */
static bool is_at_home(void)
{
    return tinge_process_id() == writer->header.process;
}

static void begin_process(bool is_second)
{
    static _Atomic uint32_t serials;
    tinge_text path = tinge_text_in(writer->file.path, sizeof writer->file.path);

    tinge_trace_serial = ++serials;
    writer->file.lock_mapping = 0;
    writer->header.process = tinge_process_id();
    writer->needs_cycle = !tinge_path_expand(&writer->path, &path) && is_second;
    if (writer->needs_cycle)
        tinge_text_add(&path, ".%d", writer->header.process);
    writer->header.start_ns = tinge_now_ns();
    atomic_store_explicit(&writer->flushed_ns, writer->header.start_ns, memory_order_relaxed);
    writer->claimed = writer->finished = false;
    writer->cycles_before = tinge_count_read(&tinge_counts.total.cycles);
    writer->drops_written = 0;
    writer->failure = 0;
}

static int claim(void)
{
    int error = tinge_trace_file_claim(&writer->file);

    writer->claimed = !error;
    writer->header.program = program_invocation_short_name ? program_invocation_short_name : "";
    writer->header.max_heap_bytes = tinge_count_read(&tinge_counts.total.max_heap_bytes);
    writer->json = tinge_text_in(writer->json_bytes, sizeof writer->json_bytes);
    tinge_trace_format_opening(&writer->json, &writer->header);
    return error;
}

/* Returns whether it stopped for want of room. */
static bool compose_events(void)
{
    tinge_trace_event event;

    while (writer->json.length < TEXT_BYTES - TINGE_TRACE_FRAME_BYTES) {
        if (!tinge_trace_ring_take(&writer->ring, &event))
            return false;
        tinge_trace_format_event(&writer->json, writer->header.process, &event);
    }
    return true;
}

static int write_composed(bool complete)
{
    size_t closing_at = writer->json.length;

    tinge_trace_format_closing(&writer->json, tinge_now_ns(), writer->drops_written, complete);

    int error = tinge_trace_file_add(&writer->file, &writer->json, closing_at);
    writer->json.length = error ? closing_at : 0;
    return error;
}

static void note_drops(void)
{
    /* Relaxed: a statistic. */
    uint64_t dropped = atomic_load_explicit(&writer->ring.dropped, memory_order_relaxed);

    if (dropped == writer->drops_written ||
        writer->json.length >= TEXT_BYTES - TINGE_TRACE_FRAME_BYTES)
        return;
    tinge_trace_format_drop(&writer->json, writer->header.process, tinge_now_ns(),
                            dropped - writer->drops_written);
    writer->drops_written = dropped;
}

/* It ends even if events come faster than they can be written. */
static int write_events(void)
{
    size_t most_writes =
        TINGE_TRACE_RING_EVENTS * TINGE_TRACE_EVENT_BYTES / (TEXT_BYTES - TINGE_TRACE_FRAME_BYTES);
    int error = 0;

    while (!error && compose_events() && most_writes-- > 0)
        error = write_composed(false);
    note_drops();
    return error ? error : write_composed(false);
}

/* Until there is a file, the oldest events make room for a first cycle's. */
static void drop_oldest(void)
{
    tinge_trace_event event;

    while (tinge_trace_ring_waiting(&writer->ring) >= MANY_EVENTS &&
           tinge_trace_ring_take(&writer->ring, &event))
        atomic_fetch_add_explicit(&writer->ring.dropped, 1, memory_order_relaxed);
}

static void warn_of(int error)
{
    tinge_warn("cannot write the trace to %s: %s", writer->file.path,
               tinge_trace_file_explain(error));
}

/* With the lock. */
static void write_out(void)
{
    if (writer->failure)
        return;
    if (writer->needs_cycle &&
        tinge_count_read(&tinge_counts.total.cycles) == writer->cycles_before) {
        drop_oldest();
        return;
    }

    int error = writer->claimed ? 0 : claim();
    if (!error)
        error = write_events();
    if (!error && writer->finished)
        error = write_composed(true);

    bool may_pass = (error == EMFILE || error == ENFILE) && !writer->finished;
    writer->failure = may_pass ? 0 : error;
}

static int open_first_file(void)
{
    int error = claim();

    if (error != EWOULDBLOCK)
        return error ? error : write_composed(false);
    begin_process(true);
    return 0;
}

void tinge_trace_start(const char *path, const char *way_in, void *(*map)(size_t bytes))
{
    if (!path || !*path)
        return;

    writer = map(sizeof *writer);
    if (!writer || !tinge_path_set(&writer->path, path)) {
        tinge_warn("cannot write the trace: %s: %s", writer ? "the path is too long" : "no memory",
                   path);
        return;
    }
    writer->header.way_in = way_in;
    tinge_trace_events = &writer->ring;
    begin_process(false);

    int saved_errno = errno;
    int error = open_first_file();
    errno = saved_errno;
    if (error)
        warn_of(error);
    else /* Release pairs with the acquire in tinge_trace_is_on(). */
        atomic_store_explicit(&tinge_tracing, true, memory_order_release);
}

void tinge_trace_flush(void)
{
    if (!tinge_trace_is_on())
        return;

    uint64_t now_ns = tinge_now_ns();
    bool is_due = now_ns >= atomic_load_explicit(&writer->flushed_ns, memory_order_relaxed) +
                                FLUSH_EVERY_NS ||
                  tinge_trace_ring_waiting(&writer->ring) >= MANY_EVENTS;
    if (!is_due || !is_at_home() || !try_lock())
        return;

    int saved_errno = errno;
    atomic_store_explicit(&writer->flushed_ns, now_ns, memory_order_relaxed);
    /* A write that exit cut short would break TRACE-WHOLE. */
    if (!writer->finished)
        write_out();
    unlock();
    errno = saved_errno;
}

/* The holder may be the caller itself, which a signal's handler has interrupted. */
static bool await_lock(void)
{
    for (unsigned waited_ms = 0; waited_ms < MOST_EXIT_WAIT_MS; waited_ms++) {
        if (try_lock())
            return true;
        tinge_sleep_ns(TINGE_MS);
    }
    return false;
}

/* Left until the end, since the thread that writes may have no stderr. */
static void warn_of_losses(void)
{
    if (writer->failure)
        warn_of(writer->failure);
    else if (writer->drops_written)
        tinge_warn("the trace %s lacks %" PRIu64
                   " events, which came faster than they were written",
                   writer->file.path, writer->drops_written);
}

void tinge_trace_finish(void)
{
    int saved_errno = errno;

    if (tinge_trace_is_on() && is_at_home() && await_lock()) {
        bool is_first = !writer->finished;

        writer->finished = true;
        write_out();
        if (is_first)
            warn_of_losses();
        unlock();
    }
    errno = saved_errno;
}

void tinge_trace_release(void)
{
    if (writer && is_at_home())
        tinge_trace_file_release(&writer->file);
}

void tinge_trace_writer_after_fork(void)
{
    tinge_trace_ring_clear(&writer->ring);
    begin_process(true);
    unlock();
}
