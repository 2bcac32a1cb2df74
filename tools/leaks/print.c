/* print.c: a report as text or as JSON. docs/leaks.md describes both. */
#include <inttypes.h>
#include <stdlib.h>

#include "common/json.h"
#include "common/units.h"
#include "leaks/report.h"

#define REPORT_VERSION 1

/* Names come from the program's files, and must not steer a terminal. */
static void print_name(const char *before, const char *name, FILE *out)
{
    fputs(before, out);
    for (const unsigned char *at = (const unsigned char *)name; *at; at++)
        fputc(*at < ' ' || *at == 0x7f ? '?' : *at, out);
}

static void print_amount(const char *before, uint64_t bytes, uint64_t blocks, FILE *out)
{
    fprintf(out, "%s%" PRIu64 " byte%s in %" PRIu64 " block%s", before, bytes,
            bytes == 1 ? "" : "s", blocks, blocks == 1 ? "" : "s");
}

void report_print_frame(size_t number, const source_frame *frame, FILE *out)
{
    fprintf(out, "    #%-2zu", number);
    print_name(" ", frame->function ? frame->function : "??", out);
    if (frame->file) {
        print_name(" at ", frame->file, out);
        fprintf(out, ":%u%s\n", frame->line, frame->is_inlined ? " (inlined)" : "");
    } else {
        print_name(" in ", frame->module ? frame->module : "no file", out);
        fprintf(out, "+0x%" PRIx64 "\n", frame->offset);
    }
}

static void print_leak(const tinge_found_leak *leak, FILE *out)
{
    source_stack stack = symbols_describe(&leak->stack);

    print_amount(leak->is_indirect ? "Indirect leak of " : "Direct leak of ", leak->bytes,
                 leak->blocks, out);
    fputs(stack.count > 1 ? ", allocated by:\n" : ", whose stack was not recorded\n", out);
    for (size_t i = 1; i < stack.count; i++)
        report_print_frame(i - 1, &stack.frames[i], out);
    if (*leak->example.text) {
        print_name("    one of them: ", leak->example.text, out);
        fputc('\n', out);
    }
    fputc('\n', out);
    free(stack.frames);
}

typedef struct occasion_name {
    const char *phrase, *key;
} occasion_name;

static occasion_name occasion_of(const leak_report *report)
{
    switch (report->header.occasion) {
    case TINGE_AT_EXIT:
        return (occasion_name){ "at exit", "exit" };
    case TINGE_IN_A_CYCLE:
        return (occasion_name){ "that a cycle found", "cycle" };
    default:
        return (occasion_name){ "so far", "request" };
    }
}

static void print_process(const leak_report *report, FILE *out)
{
    print_name("tinge: ", report->header.program, out);
    fprintf(out, "[%" PRIu32 "]: ", report->header.process);
}

void report_print_totals(const leak_report *report, FILE *out)
{
    print_process(report, out);
    if (report->count) {
        print_amount("leaked ", report->direct.bytes + report->indirect.bytes,
                     report->direct.blocks + report->indirect.blocks, out);
        fprintf(out, " (%" PRIu64 " direct, %" PRIu64 " indirect)", report->direct.blocks,
                report->indirect.blocks);
    } else {
        fputs("no leaks", out);
    }
    if (report->suppressed.blocks)
        print_amount("; suppressed ", report->suppressed.bytes, report->suppressed.blocks, out);
}

void report_print_text(const leak_report *report, FILE *out)
{
    if (report->count) {
        print_process(report, out);
        fprintf(out, "leaks %s, the largest first\n\n", occasion_of(report).phrase);
    }
    for (size_t i = 0; i < report->count; i++)
        print_leak(&report->leaks[i], out);
    report_print_totals(report, out);
    fputc('\n', out);
}

static void put_amount(json_t *object, uint64_t bytes, uint64_t blocks)
{
    put_count(object, "bytes", bytes);
    put_count(object, "blocks", blocks);
}

static json_t *append_object(json_t *array)
{
    json_t *object = json_object();

    json_array_append_new(array, object);
    return object;
}

static void put_frame(json_t *object, const source_frame *frame)
{
    put_text(object, "function", frame->function);
    put_text(object, "file", frame->file);
    if (frame->line)
        put_count(object, "line", frame->line);
    else
        put_text(object, "line", NULL);
    put_flag(object, "inlined", frame->is_inlined);
    put_text(object, "module", frame->module);
    put_text(object, "offset", short_printf("0x%" PRIx64, frame->offset).text);
}

static void put_leak(json_t *object, const tinge_found_leak *leak)
{
    source_stack stack = symbols_describe(&leak->stack);

    put_text(object, "kind", leak->is_indirect ? "indirect" : "direct");
    put_amount(object, leak->bytes, leak->blocks);
    put_text(object, "allocator", stack.count ? stack.frames[0].function : NULL);
    if (*leak->example.text)
        put_text(object, "example", leak->example.text);

    json_t *frames = put_array(object, "stack");
    for (size_t i = 1; i < stack.count; i++)
        put_frame(append_object(frames), &stack.frames[i]);
    free(stack.frames);
}

static void put_rule(json_t *object, const suppression *rule)
{
    put_text(object, "rule", rule->text);
    put_count(object, "line", rule->line);
    put_amount(object, rule->bytes, rule->blocks);
}

void report_print_json(const leak_report *report, FILE *out)
{
    json_t *document = document_create("tinge-leaks", REPORT_VERSION);

    put_text(document, "program", report->header.program);
    put_count(document, "pid", report->header.process);
    put_text(document, "when", occasion_of(report).key);
    put_amount(document, report->direct.bytes + report->indirect.bytes,
               report->direct.blocks + report->indirect.blocks);
    put_amount(put_object(document, "direct"), report->direct.bytes, report->direct.blocks);
    put_amount(put_object(document, "indirect"), report->indirect.bytes, report->indirect.blocks);
    put_amount(put_object(document, "suppressed"), report->suppressed.bytes,
               report->suppressed.blocks);

    json_t *leaks = put_array(document, "leaks");
    for (size_t i = 0; i < report->count; i++)
        put_leak(append_object(leaks), &report->leaks[i]);

    json_t *rules = put_array(document, "suppressions");
    for (size_t i = 0; i < report->known.count; i++)
        put_rule(append_object(rules), &report->known.rules[i]);
    json_dumpf(document, out, JSON_COMPACT);
    fputc('\n', out);
    json_decref(document);
}
