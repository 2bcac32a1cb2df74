/* numa_test.c: a simulated machine with two nodes, which notes where each granule was committed. */
#include "memory/address.h"
#include "os/numa.h"
#include "program.h"

#include <stdatomic.h>

#define HEAP_BYTES (256 * TINGE_MIB)
#define ITEMS 4000
#define ITEM_BYTES 1000

static _Thread_local unsigned own_node;
static _Atomic unsigned char placed_on[4 * HEAP_BYTES / TINGE_GRANULE_BYTES]; /* the node plus 1 */

static unsigned current_node(void)
{
    return own_node;
}

static size_t granule_at(const void *address)
{
    return ((uintptr_t)address & tinge_layout.offset_mask) / TINGE_GRANULE_BYTES;
}

static void prefer(void *start, size_t bytes, unsigned node)
{
    for (size_t i = 0; i < bytes / TINGE_GRANULE_BYTES; i++)
        placed_on[granule_at(start) + i] = (unsigned char)(node + 1);
}

static void forget(void *start, size_t bytes)
{
    (void)start, (void)bytes;
}

/* The program is linked with --wrap=tinge_numa_init, so the real machine is never asked. */
void __wrap_tinge_numa_init(void); /* NOLINT(bugprone-reserved-identifier,cert-dcl*) */

static bool simulated;

void __wrap_tinge_numa_init(void) /* NOLINT(bugprone-reserved-identifier,cert-dcl*) */
{
    if (simulated)
        tinge_numa_install((tinge_topology){ 2, current_node, prefer, forget });
}

static tinge_thread *start_on_two_nodes(void)
{
    simulated = true;
    return start(HEAP_BYTES);
}

static unsigned node_of(const void *object)
{
    return placed_on[granule_at(object)] - 1U;
}

/* Fills the slots that belong to the calling thread's node. */
static void fill(tinge_thread *t, tinge_ref *slots, size_t count, size_t bytes)
{
    TINGE_FRAME(t, slots);

    for (size_t i = own_node; i < count; i += 2) {
        void *item = tinge_alloc_slow(t, &tinge_bytes_type, bytes);

        MUST(item);
        tinge_store_call(t, &slots[i], item);
        make_garbage(t, 2 * ITEM_BYTES);
    }
}

static tinge_ref items;
static size_t item_count, item_bytes;

static void *fill_on_node_1(void *unused)
{
    own_node = 1;

    tinge_thread *t = tinge_attach();
    fill(t, tinge_load_call(t, &items), item_count, item_bytes);
    tinge_detach(t);
    return unused;
}

/* Even items are made on node 0 and odd ones on node 1, both at once. */
static void make_items(tinge_thread *t, size_t count, size_t bytes)
{
    item_count = count;
    item_bytes = bytes;
    tinge_store_call(t, &items, tinge_alloc_slow(t, &tinge_refs_type, count));

    pthread_t other = start_thread(fill_on_node_1, NULL, TINGE_MIB);
    fill(t, tinge_load_call(t, &items), count, bytes);
    join_thread(t, other);
}

static void expect_items_on_their_nodes(tinge_thread *t)
{
    tinge_ref *slots = tinge_load_call(t, &items);

    for (size_t i = 0; i < item_count; i++) {
        unsigned node = node_of(tinge_load_call(t, &slots[i]));

        TINGE_CHECK(node == i % 2, "item %zu, of %zu bytes, is on node %d", i, item_bytes,
                    (int)node);
    }
}

Test(numa, pages_of_every_size_come_from_the_allocating_thread_s_node)
{
    static const size_t sizes[] = { ITEM_BYTES, 512 * TINGE_KIB, 9 * TINGE_MIB };

    tinge_thread *t = start_on_two_nodes();
    tinge_root_add(t, &items);
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        make_items(t, i ? 4 : ITEMS, sizes[i]);
        expect_items_on_their_nodes(t);
    }
}

/* Every collector thread and this one are on node 0. */
Test(numa, relocation_keeps_objects_on_their_node)
{
    if (mode() == TINGE_FIXED)
        cr_skip_test("nothing moves");

    tinge_thread *t = start_on_two_nodes();
    tinge_root_add(t, &items);
    make_items(t, ITEMS, ITEM_BYTES);
    tinge_collect_young(t);
    expect_items_on_their_nodes(t);
    tinge_collect(t);
    expect_items_on_their_nodes(t);
    cr_assert_geq(stats().relocated_objects, ITEMS);
}
