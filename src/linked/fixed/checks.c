/* checks.c: the heap is checked block by block, not by tracing, so the check shares nothing with
 * the marker. Between cycles every object counts as marked, so one check serves before and after.
 */
#include "linked/fixed/checks.h"

#include "base/owner.h"
#include "blocks/blocks.h"
#include "blocks/verify.h"
#include "linked/fixed/objects.h"
#include "linked/objects/plausible.h"
#include "linked/roots/root_set.h"
#include "linked/threads/safepoint.h"
#include "linked/threads/stack_roots.h"
#include "settings/settings.h"

/* Whether an unmarked object is dead. Written with the world stopped. */
TINGE_OF_HEAP static bool marks_are_final_;
#define marks_are_final TINGE_IN_HEAP(marks_are_final_)

/* A `holder` at 0 stands for the roots. */
__attribute__((noreturn)) static void fail(const tinge_addr *holder, const void *slot,
                                           uintptr_t bits, const char *fault)
{
    if (!holder->at)
        tinge_fatal("heap verification: the root at %p holds %#zx, which %s", slot, (size_t)bits,
                    fault);
    tinge_fatal("heap verification: offset %zu of the %s at %#zx holds %#zx, which %s",
                (size_t)((uintptr_t)slot - holder->at), tinge_shape_of(*holder).type->name,
                (size_t)holder->at, (size_t)bits, fault);
}

static bool find_object(uintptr_t inside, tinge_block_id *block, tinge_addr *object)
{
    return tinge_block_find(inside, block) && tinge_block_object(*block, object);
}

static void check_target(const tinge_addr *holder, const void *slot, uintptr_t bits)
{
    tinge_block_id block;
    tinge_addr object;

    if (!find_object(bits, &block, &object) || object.at != bits)
        fail(holder, slot, bits, "is not an object");
    if (!tinge_block_is_marked(block))
        fail(holder, slot, bits, "the mark missed (a write without the barrier?)");
}

static void check_slot(tinge_ref *slot, void *holder)
{
    uintptr_t bits = tinge_slot_read(slot);

    if (tinge_refers(bits))
        check_target(holder, slot, (uintptr_t)tinge_unbox(bits));
}

static void check_block(tinge_block_id block, void *unused)
{
    tinge_addr object;

    (void)unused;
    if (!tinge_block_is_marked(block) || !tinge_block_object(block, &object))
        return;
    TINGE_CHECK(tinge_header_is_plausible(object),
                "heap verification: the header of the object at %#zx has been overwritten",
                (size_t)object.at);

    tinge_shape shape = tinge_shape_of(object);
    TINGE_CHECK(tinge_fixed_prefix_bytes(shape) + shape.payload_bytes <= tinge_block_bytes(block),
                "heap verification: the length of the %s at %#zx has been overwritten",
                shape.type->name, (size_t)object.at);
    tinge_object_visit_split(object, shape, 0, UINTPTR_MAX, check_slot,
                             marks_are_final ? NULL : check_slot, &object);
    tinge_object_visit_traced(object, shape, check_slot, &object);
}

static void check_root(uintptr_t slot, void *roots)
{
    check_slot((tinge_ref *)slot, roots);
}

static void check_pin(uintptr_t address, void *roots)
{
    check_target(roots, &tinge_pinned, address);
}

static void check_local(tinge_local *local, void *roots)
{
    tinge_block_id block;
    tinge_addr object;
    uintptr_t address = tinge_local_address(*local);

    if (tinge_heap_contains(address) &&
        !(find_object(address - 1, &block, &object) && tinge_block_is_marked(block)))
        fail(roots, local, *local, "is a stale local");
}

static void check_context(tinge_context *context, void *roots)
{
    tinge_context_each_local(context, check_local, roots);
}

static void verify_heap(bool marked)
{
    tinge_addr roots = { 0 };

    if (!tinge_config.verify)
        return;

    tinge_world_stop();
    tinge_blocks_verify_spans();
    tinge_root_set_each(&tinge_global_roots, check_root, &roots);
    tinge_root_set_each(&tinge_pinned, check_pin, &roots);
    tinge_contexts_each_parked(check_context, &roots);
    for (tinge_mutator *mutator = tinge_threads.mutators; mutator; mutator = mutator->next)
        check_context(tinge_mutator_context(mutator), &roots);
    marks_are_final = marked;
    tinge_blocks_each(tinge_blocks.base, tinge_blocks_end(), check_block, NULL);
    tinge_world_resume();
}

void tinge_fixed_verify_before_marking(void)
{
    verify_heap(false);
}

void tinge_fixed_verify_marked_heap(void)
{
    verify_heap(true);
}

static bool find_live_object(uintptr_t inside, tinge_addr *object)
{
    tinge_block_id block;

    return find_object(inside, &block, object) &&
           (!marks_are_final || tinge_block_is_marked(block));
}

void tinge_fixed_verify_object(const void *object, const char *call)
{
    uintptr_t local = (uintptr_t)object;
    tinge_addr found;

    if (tinge_config.verify && tinge_is_pointer(local))
        TINGE_CHECK(find_live_object(local, &found) && found.at == local &&
                        tinge_header_is_plausible(found),
                    "%s: %p is a stale pointer, or no object: was it kept across a safepoint "
                    "outside a frame?",
                    call, object);
}

void tinge_fixed_verify_slot(const tinge_ref *slot, const char *call)
{
    tinge_addr holder;

    if (tinge_config.verify && tinge_heap_contains((uintptr_t)slot))
        TINGE_CHECK(find_live_object((uintptr_t)slot, &holder),
                    "%s: the slot at %p is reached through a stale pointer: was its object kept "
                    "across a safepoint outside a frame?",
                    call, (const void *)slot);
}
