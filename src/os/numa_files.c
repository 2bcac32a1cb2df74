/* numa_files.c: the topology as /sys gives it, for the preloaded libraries, where libnuma would
 * call malloc. A machine with one node costs the reading of one file. */
#include "base/output.h"
#include "os/lines.h"
#include "os/numa.h"

static void prefer_nothing(void *start, size_t bytes, unsigned node)
{
    (void)start, (void)bytes, (void)node;
}

static void forget_nothing(void *start, size_t bytes)
{
    (void)start, (void)bytes;
}

static bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

/* Anything from TINGE_MAX_CPUS up reads as that. */
static unsigned read_number(const char **at)
{
    unsigned number = 0;

    for (; is_digit(**at); ++*at)
        number = number < TINGE_MAX_CPUS ? number * 10 + (unsigned)(**at - '0') : number;
    return number < TINGE_MAX_CPUS ? number : TINGE_MAX_CPUS;
}

typedef void number_fn(unsigned number, void *context);

/* Visits the numbers below TINGE_MAX_CPUS in a file such as "0-3,8", until it is malformed. */
static void each_listed(const char *root, const char *name, number_fn *visit, void *context)
{
    char bytes[256];
    tinge_text path = tinge_text_in(bytes, sizeof bytes);
    tinge_lines lines;

    tinge_text_add(&path, "%s/sys/devices/system/node/%s", root, name);
    tinge_lines_open(&lines, path.cut ? "" : bytes);
    for (const char *at = tinge_lines_next(&lines); at && is_digit(*at); at += *at == ',') {
        unsigned first = read_number(&at), last = first;

        if (*at == '-') {
            at++;
            last = read_number(&at);
        }
        for (; first <= last && first < TINGE_MAX_CPUS; first++)
            visit(first, context);
    }
    tinge_lines_close(&lines);
}

typedef struct node_list {
    unsigned count; /* may be more than fit */
    unsigned numbers[TINGE_MAX_NODES];
} node_list;

static void add_node(unsigned number, void *context)
{
    node_list *nodes = context;

    if (nodes->count < TINGE_MAX_NODES)
        nodes->numbers[nodes->count] = number;
    nodes->count++;
}

static void add_cpu(unsigned cpu, void *node)
{
    tinge_numa_assign_cpu(cpu, *(unsigned *)node);
}

void tinge_numa_init_from_files(const char *root)
{
    node_list nodes = { 0 };

    each_listed(root, "has_cpu", add_node, &nodes);
    if (nodes.count > 1 && nodes.count <= TINGE_MAX_NODES) {
        for (unsigned node = 0; node < nodes.count; node++) {
            char bytes[32];
            tinge_text name = tinge_text_in(bytes, sizeof bytes);

            tinge_text_add(&name, "node%u/cpulist", nodes.numbers[node]);
            each_listed(root, bytes, add_cpu, &node);
        }
        tinge_numa_install((tinge_topology){ nodes.count, tinge_numa_node_of_this_cpu,
                                             prefer_nothing, forget_nothing });
    }
}
