/* labels.c: a tag is a stack's number, and how many of the block's bytes were not asked for. A
 * block with too many of those is so long that it has an entry of `big_sizes` to itself. */
#include "unaided/origins/labels.h"

#include "memory/tables.h"

#define SLACK_BITS (32 - TINGE_STACK_ID_BITS)
#define BIG_SLACK ((1U << SLACK_BITS) - 1)

static size_t *big_sizes;

bool tinge_labels_init(void)
{
    big_sizes = tinge_heap_table((TINGE_GRANULE_BYTES >> SLACK_BITS) * sizeof *big_sizes, false);
    return big_sizes && tinge_stacks_init();
}

static size_t *big_size_of(tinge_block_id block)
{
    return &big_sizes[(tinge_block_start(block) - tinge_blocks.base) >> SLACK_BITS];
}

/* Release pairs with the acquire below: a cycle may read the tag, and then the stack's record. */
void tinge_label(tinge_block_id block, tinge_stack_id stack, size_t requested_bytes)
{
    size_t slack = tinge_block_bytes(block) - requested_bytes;

    if (TINGE_UNLIKELY(!block.span->tags))
        return;
    if (TINGE_UNLIKELY(slack >= BIG_SLACK)) {
        *big_size_of(block) = requested_bytes;
        slack = BIG_SLACK;
    }
    __atomic_store_n(tinge_block_tag(block), stack << SLACK_BITS | (uint32_t)slack,
                     __ATOMIC_RELEASE);
}

static uint32_t tag_of(tinge_block_id block)
{
    return block.span->tags ? __atomic_load_n(tinge_block_tag(block), __ATOMIC_ACQUIRE) : 0;
}

tinge_stack_id tinge_label_stack(tinge_block_id block)
{
    return tag_of(block) >> SLACK_BITS;
}

size_t tinge_label_requested_bytes(tinge_block_id block)
{
    size_t slack = tag_of(block) & BIG_SLACK;

    return slack == BIG_SLACK ? *big_size_of(block) : tinge_block_bytes(block) - slack;
}
