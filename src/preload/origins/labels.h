/* labels.h: where each block was allocated, and the size that was asked for. */
#ifndef TINGE_PRELOAD_ORIGINS_LABELS_H
#define TINGE_PRELOAD_ORIGINS_LABELS_H

#include "heap/fixed_block.h"
#include "preload/origins/stacks.h"

/* Call once, when a space with tags has been started. It starts stacks.h too. */
bool tinge_labels_init(void);

/* For the block's owner. */
void tinge_label(tinge_fixed_block block, tinge_stack_id stack, size_t requested_bytes);

tinge_stack_id tinge_label_stack(tinge_fixed_block block);
size_t tinge_label_requested_bytes(tinge_fixed_block block);

#endif
