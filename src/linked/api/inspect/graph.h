/* graph.h: a heap as the nodes and edges of a .heapsnapshot file. It refers to nothing in the heap,
 * so it can be written while the program runs. */
#ifndef TINGE_LINKED_API_INSPECT_GRAPH_H
#define TINGE_LINKED_API_INSPECT_GRAPH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* These have the values that the format gives them. */
typedef enum tinge_node_kind { TINGE_NODE_OBJECT = 3, TINGE_NODE_SYNTHETIC = 9 } tinge_node_kind;

typedef enum tinge_edge_kind {
    TINGE_EDGE_VARIABLE = 0,
    TINGE_EDGE_ELEMENT = 1, /* its name is an index, and no label */
    TINGE_EDGE_PROPERTY = 2,
    TINGE_EDGE_INTERNAL = 3,
    TINGE_EDGE_WEAK = 6
} tinge_edge_kind;

typedef struct tinge_node {
    tinge_node_kind kind;
    uint32_t name; /* a label */
    uint32_t id;
    uint32_t edge_count;
    size_t bytes;
} tinge_node;

typedef struct tinge_edge {
    tinge_edge_kind kind;
    uint32_t name;
    uint32_t to; /* a node */
} tinge_edge;

typedef struct tinge_label {
    char *text;          /* any bytes */
    const void *address; /* if there is no text: whose symbol is the label */
} tinge_label;

/* Zero is an empty graph. Once `error` is set, additions do nothing. */
typedef struct tinge_graph {
    tinge_node *nodes;
    tinge_edge *edges; /* each node's, in the nodes' order */
    tinge_label *labels;
    size_t node_count, edge_count, label_count;
    size_t node_capacity, edge_capacity, label_capacity;
    int error;
} tinge_graph;

void tinge_graph_add_node(tinge_graph *graph, tinge_node node);

/* It leaves the latest node. */
void tinge_graph_add_edge(tinge_graph *graph, tinge_edge edge);

__attribute__((format(printf, 2, 3))) uint32_t tinge_graph_label(tinge_graph *graph,
                                                                 const char *format, ...);
uint32_t tinge_graph_label_address(tinge_graph *graph, const void *address);

/* Returns an error number. It takes the loader's lock. */
int tinge_graph_write(const tinge_graph *graph, FILE *stream);

void tinge_graph_free(tinge_graph *graph);

#endif
