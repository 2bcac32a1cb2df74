/* stats_page.c: a statistics file's totals. It has no times of events, so there is nothing to draw.
 */
#include "report/pages.h"

#define NS_A_US 1000

/* The file's times are in microseconds. */
static double figure_in(const json_t *object, const char *key, unit u)
{
    return number_at(object, key) * (u == UNIT_TIME ? NS_A_US : 1);
}

static void write_totals(FILE *out, const json_t *stats)
{
    static const figure totals[] = {
        { "cycles", "cycles", UNIT_COUNT },
        { "longest pause", "pause_max_us", UNIT_TIME },
        { "collector's CPU time", "collector_cpu_us", UNIT_TIME },
        { "allocated", "allocated_bytes", UNIT_BYTES },
        { "reclaimed", "reclaimed_bytes", UNIT_BYTES },
        { "moved", "relocated_bytes", UNIT_BYTES },
        { "live, as last marked", "live_bytes", UNIT_BYTES },
        { "most committed", "peak_committed_bytes", UNIT_BYTES },
        { "heap limit", "max_heap_bytes", UNIT_BYTES },
        { "failed allocations", "failed_allocations", UNIT_COUNT },
        { 0 },
    };

    fputs("<dl class=\"tiles\">", out);
    for (const figure *f = totals; f->title; f++)
        html_tile(out, f->title, f->unit, figure_in(stats, f->path, f->unit));
    fputs("</dl>\n", out);
}

static void write_delays(FILE *out, const json_t *stats)
{
    static const char *const kinds[][2] = { { "pauses", "pause" },
                                            { "heals", "heal" },
                                            { "helps", "help" },
                                            { "paces", "pace" },
                                            { "commit waits", "commit_wait" },
                                            { "stalls", "stall" } };

    fputs("<h3>Pauses and waits</h3>\n", out);
    html_table_open(out, (const char *const[]){ "", "count", "in all", "longest", NULL });
    for (size_t i = 0; i < sizeof(kinds) / sizeof(kinds[0]); i++) {
        const char *stem = kinds[i][1];

        html_row(out, kinds[i][0]);
        html_cell(out, UNIT_COUNT, number_at(stats, short_printf("%ss", stem).text));
        html_cell(out, UNIT_TIME,
                  figure_in(stats, short_printf("%s_total_us", stem).text, UNIT_TIME));
        html_cell(out, UNIT_TIME,
                  figure_in(stats, short_printf("%s_max_us", stem).text, UNIT_TIME));
    }
    html_table_close(out);
}

static void write_generations(FILE *out, const json_t *generations)
{
    static const figure rows[] = {
        { "cycles", "cycles", UNIT_COUNT },
        { "marking", "mark_us", UNIT_TIME },
        { "objects marked", "marked_objects", UNIT_COUNT },
        { "relocating", "relocate_us", UNIT_TIME },
        { "moved", "relocated_bytes", UNIT_BYTES },
        { "promoted", "promoted_bytes", UNIT_BYTES },
        { "reclaimed", "reclaimed_bytes", UNIT_BYTES },
        { "live, as last marked", "live_bytes", UNIT_BYTES },
        { 0 },
    };

    fputs("<h3>Generations</h3>\n", out);
    html_table_open(out, (const char *const[]){ "", "young", "old", NULL });
    for (const figure *f = rows; f->title; f++) {
        html_row(out, f->title);
        html_cell(out, f->unit, figure_in(json_object_get(generations, "young"), f->path, f->unit));
        html_cell(out, f->unit, figure_in(json_object_get(generations, "old"), f->path, f->unit));
    }
    html_table_close(out);
}

void write_stats(FILE *out, const input *stats)
{
    fputs("<p>The statistics of a process. Its way in: ", out);
    html_text(out, text_at(stats->document, "way_in"));
    fputs(".</p>\n", out);
    write_totals(out, stats->document);
    figure_open(out);
    write_delays(out, stats->document);
    figure_turn_to_tables(out);
    write_generations(out, json_object_get(stats->document, "generations"));
    figure_close(out);
}
