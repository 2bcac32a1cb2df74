/* labels.h: where each block was allocated, and the size that was asked for. */
#ifndef TINGE_UNAIDED_ORIGINS_LABELS_H
#define TINGE_UNAIDED_ORIGINS_LABELS_H

#include "blocks/block.h"
#include "unaided/origins/stacks.h"

/* Call once, when the space has been started. It starts stacks.h too. A block whose span is older
 * than the space's tags keeps no label: it has stack 0, and all of its bytes were asked for. */
bool tinge_labels_init(void);

/* For the block's owner. */
void tinge_label(tinge_block_id block, tinge_stack_id stack, size_t requested_bytes);

tinge_stack_id tinge_label_stack(tinge_block_id block);
size_t tinge_label_requested_bytes(tinge_block_id block);

#endif
