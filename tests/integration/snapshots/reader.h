/* reader.h: a snapshot read back, by the field names and kinds that the file itself gives. */
#ifndef TINGE_TESTS_SNAPSHOTS_READER_H
#define TINGE_TESTS_SNAPSHOTS_READER_H

#include <criterion/criterion.h>
#include <jansson.h>
#include <string.h>
#include <tingegc.h>

typedef struct edge {
    const char *kind;
    char name[128];
    struct node *to;
} edge;

typedef struct node {
    const char *kind, *name;
    size_t id, bytes, edge_count;
    edge *edges;
    bool is_reached;
} node;

typedef struct graph {
    json_t *json;
    node *nodes;
    edge *edges;
    size_t count;
} graph;

static inline json_t *meta(const graph *self, const char *key)
{
    return json_object_get(json_object_get(json_object_get(self->json, "snapshot"), "meta"), key);
}

static inline size_t field(const graph *self, bool of_node, size_t index, const char *name)
{
    json_t *names = meta(self, of_node ? "node_fields" : "edge_fields"), *each;
    json_t *items = json_object_get(self->json, of_node ? "nodes" : "edges"), *found = NULL;
    size_t place;

    json_array_foreach(names, place, each)
        if (strcmp(json_string_value(each), name) == 0)
            found = json_array_get(items, index * json_array_size(names) + place);
    if (!json_is_integer(found))
        cr_assert_fail("item %zu has no %s", index, name);
    return (size_t)json_integer_value(found);
}

static inline const char *text_at(const json_t *texts, size_t index)
{
    const char *text = json_string_value(json_array_get(texts, index));

    if (!text)
        cr_assert_fail("there is no string %zu", index);
    return text;
}

static inline void read_edge(const graph *self, size_t index)
{
    edge *made = &self->edges[index];
    size_t name = field(self, false, index, "name_or_index");
    size_t to = field(self, false, index, "to_node");
    size_t width = json_array_size(meta(self, "node_fields"));

    if (to % width || to / width >= self->count)
        cr_assert_fail("edge %zu leads to no node", index);
    made->to = &self->nodes[to / width];
    made->kind =
        text_at(json_array_get(meta(self, "edge_types"), 0), field(self, false, index, "type"));
    if (strcmp(made->kind, "element") == 0)
        snprintf(made->name, sizeof made->name, "[%zu]", name);
    else
        snprintf(made->name, sizeof made->name, "%s",
                 text_at(json_object_get(self->json, "strings"), name));
}

static inline graph read_graph(FILE *stream)
{
    json_error_t error;
    graph self = { json_loadf(stream, JSON_REJECT_DUPLICATES, &error), NULL, NULL, 0 };
    int node_count, edge_count, version;
    size_t edges = 0;

    cr_assert(self.json, "line %d: %s", error.line, error.text);
    cr_assert_eq(json_unpack(self.json, "{s:{s:i,s:i,s:{s:i}}}", "snapshot", "node_count",
                             &node_count, "edge_count", &edge_count, "tinge", "version", &version),
                 0);
    cr_assert_eq(version, 1);
    self.count = (size_t)node_count;
    self.nodes = calloc(self.count, sizeof *self.nodes);
    self.edges = calloc((size_t)edge_count + 1, sizeof *self.edges);
    for (size_t i = 0; i < self.count; i++) {
        self.nodes[i] = (node){
            text_at(json_array_get(meta(&self, "node_types"), 0), field(&self, true, i, "type")),
            text_at(json_object_get(self.json, "strings"), field(&self, true, i, "name")),
            field(&self, true, i, "id"),
            field(&self, true, i, "self_size"),
            field(&self, true, i, "edge_count"),
            &self.edges[edges],
            false,
        };
        edges += self.nodes[i].edge_count;
    }
    cr_assert_eq(edges, (size_t)edge_count);
    for (size_t i = 0; i < edges; i++)
        read_edge(&self, i);
    return self;
}

static inline graph take(tinge_thread *t)
{
    FILE *file = tmpfile();

    cr_assert_eq(tinge_snapshot_write(t, file), 0);
    rewind(file);

    graph taken = read_graph(file);
    fclose(file);
    return taken;
}

static inline void drop(graph *self)
{
    json_decref(self->json);
    free(self->nodes);
    free(self->edges);
}

/* The one node whose name holds `text`. */
static inline node *named(const graph *self, const char *text)
{
    node *found = NULL;
    size_t count = 0;

    for (size_t i = 0; i < self->count; i++) {
        if (strstr(self->nodes[i].name, text)) {
            found = &self->nodes[i];
            count++;
        }
    }
    cr_assert_eq(count, 1, "%zu nodes are called %s", count, text);
    return found;
}

static inline node *along(const node *from, const char *kind, const char *name)
{
    for (size_t i = 0; i < from->edge_count; i++)
        if (strcmp(from->edges[i].name, name) == 0 && strcmp(from->edges[i].kind, kind) == 0)
            return from->edges[i].to;
    cr_assert_fail("%s has no %s edge %s", from->name, kind, name);
    abort();
}

/* What strong edges lead to from the first node, without passing `avoided`. */
static inline size_t reached_bytes(const graph *self, const node *avoided)
{
    node **queue = calloc(self->count, sizeof *queue);
    size_t count = 0, bytes = 0;

    for (size_t i = 0; i < self->count; i++)
        self->nodes[i].is_reached = i == 0;
    queue[count++] = self->nodes;
    for (size_t done = 0; done < count; done++) {
        bytes += queue[done]->bytes;
        for (size_t i = 0; i < queue[done]->edge_count; i++) {
            const edge *each = &queue[done]->edges[i];

            if (each->to == avoided || each->to->is_reached || strcmp(each->kind, "weak") == 0)
                continue;
            each->to->is_reached = true;
            queue[count++] = each->to;
        }
    }
    free(queue);
    return bytes;
}

static inline size_t retained_bytes(const graph *self, const node *by)
{
    return reached_bytes(self, NULL) - reached_bytes(self, by);
}

#endif
