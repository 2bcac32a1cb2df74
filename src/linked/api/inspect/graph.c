#include "linked/api/inspect/graph.h"

#include "linked/api/inspect/stopped.h"
#include "telemetry/trace_format.h"

#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define FORMAT_VERSION 1
#define NODE_FIELDS 5

/* Readers keep every position in 32 bits. */
#define MOST_ITEMS (UINT32_MAX / NODE_FIELDS)

/* JSON takes this many bytes for a control character. */
#define MOST_ESCAPE_BYTES 6

static void *room_in(tinge_graph *graph, void *items, size_t count, size_t *capacity,
                     size_t item_bytes)
{
    if (count == MOST_ITEMS)
        graph->error = EOVERFLOW;
    if (graph->error)
        return items;

    void *roomy = tinge_make_room(items, count, capacity, item_bytes);
    if (!roomy)
        graph->error = ENOMEM;
    return roomy ? roomy : items;
}

void tinge_graph_add_node(tinge_graph *graph, tinge_node node)
{
    graph->nodes =
        room_in(graph, graph->nodes, graph->node_count, &graph->node_capacity, sizeof node);
    if (!graph->error)
        graph->nodes[graph->node_count++] = node;
}

void tinge_graph_add_edge(tinge_graph *graph, tinge_edge edge)
{
    graph->edges =
        room_in(graph, graph->edges, graph->edge_count, &graph->edge_capacity, sizeof edge);
    if (graph->error)
        return;
    graph->edges[graph->edge_count++] = edge;
    graph->nodes[graph->node_count - 1].edge_count++;
}

uint32_t tinge_graph_label_address(tinge_graph *graph, const void *address)
{
    graph->labels = room_in(graph, graph->labels, graph->label_count, &graph->label_capacity,
                            sizeof *graph->labels);
    if (graph->error)
        return 0;
    graph->labels[graph->label_count] = (tinge_label){ NULL, address };
    return (uint32_t)graph->label_count++;
}

uint32_t tinge_graph_label(tinge_graph *graph, const char *format, ...)
{
    uint32_t label = tinge_graph_label_address(graph, NULL);
    va_list arguments;
    char *text;

    if (graph->error)
        return 0;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        graph->error = ENOMEM;
    else
        graph->labels[label].text = text;
    va_end(arguments);
    return label;
}

void tinge_graph_free(tinge_graph *graph)
{
    for (size_t i = 0; i < graph->label_count; i++)
        free(graph->labels[i].text);
    free(graph->labels);
    free(graph->nodes);
    free(graph->edges);
}

/* DevTools looks for "snapshot", "nodes", "edges" and "strings" in that order. */
static void write_head(const tinge_graph *graph, FILE *stream)
{
    fprintf(stream,
            "{\"snapshot\":{\"tinge\":{\"format\":\"tinge-snapshot\",\"version\":%d},\n"
            "\"meta\":{\"node_fields\":[\"type\",\"name\",\"id\",\"self_size\",\"edge_count\"],\n"
            "\"node_types\":[[\"hidden\",\"array\",\"string\",\"object\",\"code\",\"closure\","
            "\"regexp\",\"number\",\"native\",\"synthetic\",\"concatenated string\","
            "\"sliced string\",\"symbol\",\"bigint\",\"object shape\"],"
            "\"string\",\"number\",\"number\",\"number\"],\n"
            "\"edge_fields\":[\"type\",\"name_or_index\",\"to_node\"],\n"
            "\"edge_types\":[[\"context\",\"element\",\"property\",\"internal\",\"hidden\","
            "\"shortcut\",\"weak\"],\"string_or_number\",\"node\"]},\n"
            "\"node_count\":%zu,\"edge_count\":%zu,\"trace_function_count\":0},\n",
            FORMAT_VERSION, graph->node_count, graph->edge_count);
}

/* Only an exported variable has a name that the loader knows. */
static char *text_for(const void *address)
{
    Dl_info found;
    char *text;
    int length;

    if (!dladdr(address, &found) || !found.dli_fname)
        length = asprintf(&text, "%p", address);
    else if (found.dli_sname && found.dli_saddr == address)
        length = asprintf(&text, "%s", found.dli_sname);
    else if (found.dli_sname)
        length = asprintf(&text, "%s+%td", found.dli_sname,
                          (const char *)address - (const char *)found.dli_saddr);
    else
        length = asprintf(&text, "%p (%s+%#tx)", address, basename(found.dli_fname),
                          (const char *)address - (const char *)found.dli_fbase);
    return length < 0 ? NULL : text;
}

static bool write_label(const tinge_label *label, FILE *stream)
{
    char *made = label->text ? NULL : text_for(label->address);
    const char *text = label->text ? label->text : made;
    size_t bytes = text ? strlen(text) * MOST_ESCAPE_BYTES + sizeof "\"\"" : 0;
    char *escaped = text ? malloc(bytes) : NULL;
    bool has_room = escaped != NULL;

    if (has_room) {
        tinge_text json = tinge_text_in(escaped, bytes);

        tinge_trace_format_string(&json, text, SIZE_MAX);
        fputs(escaped, stream);
    }
    free(escaped);
    free(made);
    return has_room;
}

int tinge_graph_write(const tinge_graph *graph, FILE *stream)
{
    errno = 0;
    write_head(graph, stream);
    fputs("\"nodes\":[", stream);
    for (size_t i = 0; i < graph->node_count && !ferror(stream); i++) {
        const tinge_node *node = &graph->nodes[i];

        fprintf(stream, "%s%u,%" PRIu32 ",%" PRIu32 ",%zu,%" PRIu32 "\n", i ? "," : "",
                (unsigned)node->kind, node->name, node->id, node->bytes, node->edge_count);
    }
    fputs("],\n\"edges\":[", stream);
    for (size_t i = 0; i < graph->edge_count && !ferror(stream); i++) {
        const tinge_edge *edge = &graph->edges[i];

        fprintf(stream, "%s%u,%" PRIu32 ",%" PRIu32 "\n", i ? "," : "", (unsigned)edge->kind,
                edge->name, edge->to * NODE_FIELDS);
    }
    fputs("],\n\"strings\":[", stream);
    for (size_t i = 0; i < graph->label_count && !ferror(stream); i++) {
        fputs(i ? ",\n" : "", stream);
        if (!write_label(&graph->labels[i], stream))
            return ENOMEM;
    }
    fputs("]}\n", stream);
    if (!ferror(stream) && fflush(stream) == 0)
        return 0;
    return errno ? errno : EIO;
}
