/* input.c: a trace may have millions of events, and a parsed document takes ten times the room of
 * its text. So the outermost object and the list of events are walked here, and Jansson is given
 * one member or one event at a time. */
#include "report/input.h"

#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/array.h"
#include "common/progress.h"
#include "common/units.h"

#define NEWEST_VERSION 1
#define MOST_FILE_BYTES ((size_t)1 << 30)
#define MOST_VALUE_BYTES ((size_t)64 << 20)
#define FIRST_READ_BYTES ((size_t)64 << 10)
#define MOST_RESULTS 2000
#define EVENTS_A_PROGRESS_STEP 200000

#define SPACE " \t\r\n"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define ACCEPTED "it takes the output of 'tinge bench --json', a trace or a statistics file"

typedef struct reader {
    input *in;
    const input_options *options;
    char *text; /* terminated */
    size_t length, at;
} reader;

__attribute__((format(printf, 2, 3))) static _Noreturn void refuse(const reader *r,
                                                                   const char *format, ...)
{
    va_list arguments;

    progress_clear();
    fprintf(stderr, "tinge report: %s: ", r->in->path);
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    exit(EXIT_FAILURE);
}

static _Noreturn void refuse_size(const reader *r, size_t most_bytes)
{
    refuse(r, "it is too large: the limit is %s", format_bytes((double)most_bytes).text);
}

/* Passes over spaces, and returns the next character without taking it. */
static char peek(reader *r)
{
    if (r->at == 0 && strncmp(r->text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        r->at = strlen(BYTE_ORDER_MARK);
    r->at += strspn(r->text + r->at, SPACE);
    return r->text[r->at];
}

static void read_descriptor(reader *r, int descriptor)
{
    size_t capacity = 0;

    for (ssize_t got = 1; got > 0;) {
        if (r->length + 1 >= capacity) {
            capacity = capacity ? 2 * capacity : FIRST_READ_BYTES;
            r->text = array_resize(r->text, capacity, 1);
        }
        got = read(descriptor, r->text + r->length, capacity - r->length - 1);
        if (got < 0)
            refuse(r, "%m");
        r->length += (size_t)got;
        r->text[r->length] = '\0';
        if (r->length > MOST_FILE_BYTES)
            refuse_size(r, MOST_FILE_BYTES);
        if (r->length >= strlen(BYTE_ORDER_MARK) && peek(r) != '{' && r->at < r->length)
            refuse(r, "it is not a JSON object; " ACCEPTED);
    }
    if (!peek(r))
        refuse(r, "it is empty");
}

static void read_text(reader *r)
{
    bool is_stdin = strcmp(r->in->path, "-") == 0;
    int descriptor = is_stdin ? STDIN_FILENO : open(r->in->path, O_RDONLY | O_CLOEXEC);
    struct stat status;

    if (descriptor < 0 || fstat(descriptor, &status) != 0)
        refuse(r, "%m");
    if (status.st_size > (off_t)MOST_FILE_BYTES)
        refuse_size(r, MOST_FILE_BYTES);
    read_descriptor(r, descriptor);
    if (!is_stdin)
        close(descriptor);
}

static size_t line_at(const reader *r)
{
    size_t line = 1;

    for (size_t i = 0; i < r->at; i++)
        line += r->text[i] == '\n';
    return line;
}

/* Every step of the walk returns false once the text has ended too soon. A write that was cut short
 * can leave the rest of an earlier closing behind it. */
static bool stop(reader *r, const char *fault)
{
    if (r->at < r->length && !(r->in->timeline && r->options->partial))
        refuse(r, "it is not valid JSON: line %zu: %s", line_at(r), fault);
    r->in->truncated = true;
    return false;
}

static bool take_if(reader *r, char wanted)
{
    bool found = peek(r) == wanted;

    r->at += found;
    return found;
}

static bool take(reader *r, char wanted)
{
    return take_if(r, wanted) || stop(r, short_printf("'%c' expected", wanted).text);
}

static json_t *take_value(reader *r)
{
    size_t left = r->length - r->at, allowed = left < MOST_VALUE_BYTES ? left : MOST_VALUE_BYTES;
    json_error_t error;
    json_t *value =
        json_loadb(r->text + r->at, allowed,
                   JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_DECODE_INT_AS_REAL, &error);

    r->at += (size_t)error.position;
    if (!value && (size_t)error.position == MOST_VALUE_BYTES)
        refuse_size(r, MOST_VALUE_BYTES);
    if (!value && json_error_code(&error) == json_error_invalid_utf8 && r->length - r->at < 4)
        r->at = r->length;
    if (!value)
        stop(r, error.text);
    return value;
}

static json_t *member(const reader *r, const char *key)
{
    return json_object_get(r->in->document, key);
}

static bool has_format(const reader *r, const char *wanted)
{
    const char *format = json_string_value(member(r, "format"));

    return format && strcmp(format, wanted) == 0;
}

static void check_version(const reader *r)
{
    double version = json_number_value(member(r, "version"));

    if (version > NEWEST_VERSION)
        refuse(r, "its format is version %.0f, and this Tinge reads up to %d: use a newer one",
               version, NEWEST_VERSION);
}

static bool take_events(reader *r)
{
    if (!has_format(r, "tinge-trace"))
        refuse(r, "it is a trace, but not one that TINGE_TRACE wrote");
    check_version(r);
    if (!json_is_number(member(r, "start_us")) || r->in->timeline)
        refuse(r, "it is damaged: a trace has \"start_us\", and then one list of events");

    r->in->timeline = timeline_create(json_number_value(member(r, "start_us")), r->options->wanted);
    if (!take(r, '['))
        return false;
    for (size_t count = 0; !take_if(r, ']'); count++) {
        json_t *event = count == 0 || take(r, ',') ? take_value(r) : NULL;

        if (!event)
            return false;
        if (!timeline_add(r->in->timeline, event))
            refuse(r, "it is damaged: line %zu: the event lacks a name, a time or a figure",
                   line_at(r));
        json_decref(event);
        if ((count + 1) % EVENTS_A_PROGRESS_STEP == 0)
            progress_show("reading %s, %zu%%", input_name(r->in), 100 * r->at / r->length);
    }
    return true;
}

static bool take_member(reader *r)
{
    if (peek(r) != '"')
        return stop(r, "a key expected");

    json_t *key = take_value(r);
    const char *name = json_string_value(key);
    bool taken = name && take(r, ':');

    if (taken && strcmp(name, "traceEvents") == 0)
        taken = take_events(r);
    else if (taken)
        taken = json_object_set_new(r->in->document, name, take_value(r)) == 0;
    json_decref(key);
    return taken;
}

static void take_document(reader *r)
{
    if (!take(r, '{'))
        return;
    for (size_t count = 0; !take_if(r, '}'); count++) {
        if ((count > 0 && !take(r, ',')) || !take_member(r))
            return;
        if (!r->in->timeline && r->at > MOST_VALUE_BYTES)
            refuse_size(r, MOST_VALUE_BYTES);
    }
    peek(r);
    if (r->at < r->length)
        refuse(r, "line %zu: more follows the JSON object; give each run in a file of its own",
               line_at(r));
}

static void check_results(const reader *r)
{
    const json_t *results = member(r, "results"), *result;
    size_t index;

    if (json_array_size(results) == 0)
        refuse(r, "it is damaged: it has no results");
    if (json_array_size(results) > MOST_RESULTS)
        refuse(r, "it is too large: the limit is %d results", MOST_RESULTS);
    json_array_foreach(results, index, result) {
        if (!json_is_string(json_object_get(result, "workload")) ||
            !json_is_string(json_object_get(result, "peer")) ||
            !json_is_object(json_object_get(result, "plan")))
            refuse(r, "it is damaged: result %zu lacks its workload, peer or plan", index + 1);
    }
}

static input_kind identify(const reader *r)
{
    const char *format = json_string_value(member(r, "format"));
    bool has_version = json_number_value(member(r, "version")) >= 1;

    if (has_version && has_format(r, "tinge-bench"))
        return INPUT_BENCH;
    if (has_version && has_format(r, "tinge-trace"))
        return INPUT_TRACE;
    if (has_version && !format && json_is_string(member(r, "way_in")))
        return INPUT_STATS;
    if (has_version && format && format[strspn(format, "abcdefghijklmnopqrstuvwxyz-")] == '\0')
        refuse(r, "its format is '%.40s'; " ACCEPTED, format);
    refuse(r, "it is not one of Tinge's files; " ACCEPTED);
}

static void finish_trace(const reader *r)
{
    timeline *t = r->in->timeline;

    if (!t)
        refuse(r, "it is damaged: it has no events");
    timeline_close(t, json_number_value(member(r, "end_us")));
    if (t->wanted.start > 0 && t->run.end <= t->wanted.start)
        refuse(r, "it ends before the time that --from gives");
}

input input_read(const char *path, const input_options *options)
{
    input in = { .path = path, .document = json_object() };
    reader r = { .in = &in, .options = options };

    read_text(&r);
    take_document(&r);
    progress_clear();
    if (in.truncated && !(in.timeline && options->partial))
        refuse(&r, "it is truncated: it ends on line %zu, inside the JSON%s", line_at(&r),
               in.timeline ? "; --partial shows the events before that" : "");

    in.kind = identify(&r);
    check_version(&r);
    if (in.kind == INPUT_BENCH)
        check_results(&r);
    else if (in.kind == INPUT_TRACE)
        finish_trace(&r);
    else if (!json_is_number(member(&r, "cycles")))
        refuse(&r, "it is damaged: it has no counters");
    free(r.text);
    return in;
}

const char *input_name(const input *in)
{
    const char *slash = strrchr(in->path, '/');

    return strcmp(in->path, "-") == 0 ? "the standard input" : slash ? slash + 1 : in->path;
}

void input_free(input *in)
{
    json_decref(in->document);
    timeline_free(in->timeline);
}
