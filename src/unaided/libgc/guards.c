/* guards.c: the library is not told of a guard, so any object that holds a whole page may have one.
 * Dead neighbours are taken together, which makes the system calls few. */
#include "unaided/libgc/guards.h"

#include "base/sys.h"
#include "blocks/blocks.h"

static void remove_guards(tinge_address_range run)
{
    size_t page_bytes = tinge_kernel_page_bytes();
    uintptr_t start = tinge_round_up(run.start, page_bytes), end = run.end & ~(page_bytes - 1);

    if (start >= end)
        return;
    tinge_sys_protect(start, end - start, PROT_READ | PROT_WRITE);
    tinge_sys_advise(start, end - start, MADV_GUARD_REMOVE);
}

static void extend_run(tinge_span *span, void *context)
{
    tinge_address_range *run = context;
    tinge_block_id block = { span, 0 };
    size_t bytes = tinge_block_bytes(block);

    for (; bytes >= tinge_kernel_page_bytes() && block.index < span->block_count; block.index++) {
        tinge_block_state state = tinge_block_read(block);
        uintptr_t start = tinge_block_start(block);

        if (state.use == TINGE_BLOCK_UNUSED || tinge_state_is_marked(state))
            continue;
        if (start != run->end) {
            remove_guards(*run);
            run->start = start;
        }
        run->end = block.index + 1 < span->block_count ? start + bytes : span->start + span->bytes;
    }
}

void tinge_gc_guards_remove_from_dead(void)
{
    tinge_address_range run = { 0, 0 };

    tinge_blocks_each_span(tinge_blocks.base, tinge_blocks_end(), extend_run, &run);
    remove_guards(run);
}
