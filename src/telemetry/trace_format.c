#include "telemetry/trace_format.h"

#include <inttypes.h>
#include <string.h>

#define FORMAT_VERSION 1
#define MOST_NAME_BYTES 255

/* The length of the UTF-8 character at `at`, or 0 if none begins there. */
static size_t character_bytes(const unsigned char *at, size_t available)
{
    size_t length = *at < 0x80 ? 1 : *at < 0xc2 ? 0 : *at < 0xe0 ? 2 : *at < 0xf0 ? 3 : 4;

    if (length <= 1)
        return length;
    if (length > available || *at > 0xf4)
        return 0;
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
    }

    bool overlong = (*at == 0xe0 && at[1] < 0xa0) || (*at == 0xf0 && at[1] < 0x90);
    bool no_character = (*at == 0xed && at[1] >= 0xa0) || (*at == 0xf4 && at[1] >= 0x90);
    return overlong || no_character ? 0 : length;
}

/* A name is any bytes, and the kernel cuts a thread's in the middle of a character. */
void tinge_trace_format_string(tinge_text *json, const char *name, size_t most_bytes)
{
    const char *end = name + strnlen(name, most_bytes);

    tinge_text_add(json, "\"");
    while (name < end) {
        unsigned first = (unsigned char)*name;
        size_t length = character_bytes((const unsigned char *)name, (size_t)(end - name));

        if (length == 0 || first < ' ' || first == '"' || first == '\\')
            tinge_text_add(json, "\\u%04x", length ? first : 0xfffd);
        else
            tinge_text_add(json, "%.*s", (int)length, name);
        name += length ? length : 1;
    }
    tinge_text_add(json, "\"");
}

/* In whole numbers, since %f would follow the program's locale. */
static void add_time(tinge_text *json, const char *key, uint64_t time_ns)
{
    tinge_text_add(json, ",\"%s\":%" PRIu64 ".%03" PRIu64, key, time_ns / 1000, time_ns % 1000);
}

static void open_event(tinge_text *json, char type, const char *name, int process, uint32_t track)
{
    tinge_text_add(json, ",\n{\"ph\":\"%c\",\"name\":\"%s\",\"pid\":%d,\"tid\":%" PRIu32, type,
                   name, process, track);
}

static void name_track(tinge_text *json, int process, uint32_t track, const char *name)
{
    open_event(json, 'M', "thread_name", process, track);
    tinge_text_add(json, ",\"args\":{\"name\":");
    tinge_trace_format_string(json, name, sizeof((tinge_trace_event){ 0 }.thread_name));
    tinge_text_add(json, "}}");
}

void tinge_trace_format_opening(tinge_text *json, const tinge_trace_header *header)
{
    tinge_text_add(json,
                   "{\"format\":\"tinge-trace\",\"version\":%d,\"way_in\":\"%s\",\"program\":",
                   FORMAT_VERSION, header->way_in);
    tinge_trace_format_string(json, header->program, MOST_NAME_BYTES);
    tinge_text_add(json, ",\"pid\":%d,\"max_heap_bytes\":%" PRIu64, header->process,
                   header->max_heap_bytes);
    add_time(json, "start_us", header->start_ns);
    tinge_text_add(json,
                   ",\"traceEvents\":[\n{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":%d,"
                   "\"args\":{\"name\":",
                   header->process);
    tinge_trace_format_string(json, header->program, MOST_NAME_BYTES);
    tinge_text_add(json, "}}");
    name_track(json, header->process, TINGE_TRACK_PAUSES, "pauses");
    name_track(json, header->process, TINGE_TRACK_YOUNG, "young cycles");
    name_track(json, header->process, TINGE_TRACK_OLD, "old cycles");
}

static void add_span(tinge_text *json, int process, const tinge_trace_event *event)
{
    static const char *const categories[] = {
        [TINGE_TRACE_CYCLE] = "cycle", [TINGE_TRACE_PHASE] = "phase", [TINGE_TRACE_DELAY] = "delay"
    };

    open_event(json, 'X', event->name, process, event->track);
    tinge_text_add(json, ",\"cat\":\"%s\"", categories[event->kind]);
    add_time(json, "ts", event->start_ns);
    add_time(json, "dur", event->duration_ns);
    if (event->kind == TINGE_TRACE_CYCLE)
        tinge_text_add(json, ",\"args\":{\"cause\":\"%s\",\"live_bytes\":%" PRIu64 "}",
                       event->cycle.cause, event->cycle.live_bytes);
    tinge_text_add(json, "}");
}

static void add_heap(tinge_text *json, int process, const tinge_trace_event *event)
{
    open_event(json, 'C', "heap", process, (uint32_t)process);
    add_time(json, "ts", event->start_ns);
    tinge_text_add(json, ",\"args\":{\"used_bytes\":%" PRIu64 ",\"committed_bytes\":%" PRIu64 "}}",
                   event->heap.used_bytes, event->heap.committed_bytes);
}

void tinge_trace_format_event(tinge_text *json, int process, const tinge_trace_event *event)
{
    if (event->kind == TINGE_TRACE_THREAD)
        name_track(json, process, event->track, event->thread_name);
    else if (event->kind == TINGE_TRACE_HEAP)
        add_heap(json, process, event);
    else
        add_span(json, process, event);
}

void tinge_trace_format_drop(tinge_text *json, int process, uint64_t at_ns, uint64_t events)
{
    open_event(json, 'i', "events dropped", process, (uint32_t)process);
    add_time(json, "ts", at_ns);
    tinge_text_add(json, ",\"s\":\"p\",\"args\":{\"count\":%" PRIu64 "}}", events);
}

/* A later closing is written over an earlier one, and so is never shorter. */
void tinge_trace_format_closing(tinge_text *json, uint64_t end_ns, uint64_t dropped, bool complete)
{
    tinge_text_add(json, "\n]");
    add_time(json, "end_us", end_ns);
    tinge_text_add(json, ",\"dropped_events\":%" PRIu64 ",\"complete\":%s}\n", dropped,
                   complete ? "true " : "false");
}
