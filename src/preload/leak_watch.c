#include "preload/leak_watch.h"

#include "preload/allocator.h"
#include "preload/collector.h"

int tinge_leak_inspect(void)
{
    tinge_allocator_start();
    tinge_stack_scrub();
    return tinge_collector_collect(true);
}

typedef struct leak_visitor {
    tinge_block_fn *visit;
    void *context;
} leak_visitor;

static void visit_if_leaked(tinge_fixed_block block, void *context)
{
    const leak_visitor *visitor = context;

    if (tinge_leak_is(block))
        visitor->visit(block, visitor->context);
}

void tinge_leak_each(tinge_block_fn *visit, void *context)
{
    tinge_fixed_each_block(tinge_fixed.base, tinge_fixed_end(), visit_if_leaked,
                           &(leak_visitor){ visit, context });
}
