/* trace.c: turning what the collector does into events. */
#include "telemetry/trace.h"

#include "base/clock.h"
#include "base/sys.h"
#include "telemetry/counters.h"
#include "telemetry/probe.h"
#include "telemetry/trace_format.h"
#include "telemetry/trace_writer.h"

#include <errno.h>
#include <sys/prctl.h>
#include <unistd.h>

#define SAMPLE_EVERY_NS UINT64_C(4000000)

/* What has begun and not yet ended, by generation. Only a step that is alone changes it. */
TINGE_OF_HEAP static struct {
    tinge_trace_event cycle, phase;
} begun_[2];
#define begun TINGE_IN_HEAP(begun_)

/* Relaxed: it only thins out the samples. */
TINGE_OF_HEAP static _Atomic uint64_t sampled_ns_;
#define sampled_ns TINGE_IN_HEAP(sampled_ns_)

static TINGE_THREAD_LOCAL struct {
    uint32_t track;
    uint32_t named_in; /* the serial of a trace */
} this_thread;

static void sample_heap(uint64_t now_ns, size_t used_bytes)
{
    atomic_store_explicit(&sampled_ns, now_ns, memory_order_relaxed);
    tinge_trace_ring_add(
        tinge_trace_events,
        &(tinge_trace_event){
            .kind = TINGE_TRACE_HEAP,
            .start_ns = now_ns,
            .heap = { used_bytes, tinge_count_read(&tinge_counts.total.committed_bytes) } });
}

void tinge_trace_heap(size_t used_bytes)
{
    if (!tinge_trace_is_on())
        return;

    uint64_t now_ns = tinge_now_ns();
    if (now_ns >= atomic_load_explicit(&sampled_ns, memory_order_relaxed) + SAMPLE_EVERY_NS)
        sample_heap(now_ns, used_bytes);
}

static tinge_trace_event begin(tinge_trace_event_kind kind, tinge_generation_id generation,
                               const char *name, uint64_t now_ns)
{
    return (tinge_trace_event){
        .kind = kind,
        .track = generation == TINGE_YOUNG ? TINGE_TRACK_YOUNG : TINGE_TRACK_OLD,
        .start_ns = now_ns,
        .name = name,
    };
}

static void end(tinge_trace_event *span, uint64_t now_ns)
{
    span->duration_ns = now_ns - span->start_ns;
    if (span->name)
        tinge_trace_ring_add(tinge_trace_events, span);
    span->name = NULL;
}

void tinge_trace_cycle_began(tinge_generation_id generation, const char *cause, size_t used_bytes)
{
    TINGE_PROBE2(cycle_begin, (int)generation, cause);
    if (!tinge_trace_is_on())
        return;

    uint64_t now_ns = tinge_now_ns();
    sample_heap(now_ns, used_bytes);
    begun[generation].cycle =
        begin(TINGE_TRACE_CYCLE, generation,
              generation == TINGE_YOUNG ? "young cycle" : "old cycle", now_ns);
    begun[generation].cycle.cycle.cause = cause;
}

void tinge_trace_phase(tinge_generation_id generation, const char *phase)
{
    TINGE_PROBE2(phase, (int)generation, phase);
    if (!tinge_trace_is_on())
        return;

    uint64_t now_ns = tinge_now_ns();
    end(&begun[generation].phase, now_ns);
    begun[generation].phase = begin(TINGE_TRACE_PHASE, generation, phase, now_ns);
}

void tinge_trace_cycle_ended(tinge_generation_id generation, size_t used_bytes)
{
    TINGE_PROBE2(cycle_end, (int)generation, used_bytes);
    if (!tinge_trace_is_on())
        return;

    uint64_t now_ns = tinge_now_ns();
    end(&begun[generation].phase, now_ns);
    begun[generation].cycle.cycle.live_bytes =
        tinge_count_read(&tinge_counts.generations[generation].live_bytes);
    end(&begun[generation].cycle, tinge_now_ns());
    sample_heap(now_ns, used_bytes);
}

/* A thread is named as it is at its first delay, and again after one in another heap. */
static uint32_t own_track(void)
{
    if (this_thread.named_in == tinge_trace_serial)
        return this_thread.track;

    tinge_trace_event naming = { .kind = TINGE_TRACE_THREAD, .track = (uint32_t)tinge_thread_id() };

    TINGE_SYS(SYS_prctl, PR_GET_NAME, naming.thread_name);
    tinge_trace_ring_add(tinge_trace_events, &naming);
    this_thread.named_in = tinge_trace_serial;
    return this_thread.track = naming.track;
}

#define PROBE_DELAY(kind, probe, name)                                                             \
    case kind:                                                                                     \
        TINGE_PROBE2(probe, start_ns, duration_ns);                                                \
        return name

/* Returns the delay's name. */
static const char *probe_delay(tinge_delay_kind kind, uint64_t start_ns, uint64_t duration_ns)
{
    switch (kind) {
        PROBE_DELAY(TINGE_DELAY_PAUSE, pause, "pause");
        PROBE_DELAY(TINGE_DELAY_HEAL, heal, "heal");
        PROBE_DELAY(TINGE_DELAY_PACE, pace, "pace");
        PROBE_DELAY(TINGE_DELAY_STALL, stall, "stall");
        PROBE_DELAY(TINGE_DELAY_COMMIT, commit_wait, "commit wait");
        PROBE_DELAY(TINGE_DELAY_HELP, help, "help");
    }
    return "delay";
}

void tinge_trace_delay(tinge_delay_kind kind, uint64_t start_ns, uint64_t duration_ns)
{
    const char *name = probe_delay(kind, start_ns, duration_ns);

    if (!tinge_trace_is_on())
        return;

    uint32_t track = kind == TINGE_DELAY_PAUSE ? TINGE_TRACK_PAUSES : own_track();
    tinge_trace_ring_add(tinge_trace_events, &(tinge_trace_event){ .kind = TINGE_TRACE_DELAY,
                                                                   .track = track,
                                                                   .start_ns = start_ns,
                                                                   .duration_ns = duration_ns,
                                                                   .name = name });
}

void tinge_trace_after_fork(void)
{
    if (!tinge_trace_is_on())
        return;
    for (size_t i = 0; i < sizeof begun / sizeof *begun; i++)
        begun[i].cycle.name = begun[i].phase.name = NULL;
    tinge_trace_writer_after_fork();
}
