/* labels.h: where each block was allocated, and the size that was asked for. */
#ifndef TINGE_UNAIDED_MALLOC_ORIGINS_LABELS_H
#define TINGE_UNAIDED_MALLOC_ORIGINS_LABELS_H

#include "blocks/block.h"
#include "unaided/malloc/origins/stacks.h"

/* Call once, when a space with tags has been started. It starts stacks.h too. */
bool tinge_labels_init(void);

/* For the block's owner. */
void tinge_label(tinge_block_id block, tinge_stack_id stack, size_t requested_bytes);

tinge_stack_id tinge_label_stack(tinge_block_id block);
size_t tinge_label_requested_bytes(tinge_block_id block);

#endif
