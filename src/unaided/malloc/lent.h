/* lent.h: the addresses in the heap that the program has handed to someone who is not scanned.
 *
 * This is only a record of where to look: the kernel may long have dropped an address, or its block
 * been freed. A pause sorts that out (kernel_held.h). */
#ifndef TINGE_UNAIDED_MALLOC_LENT_H
#define TINGE_UNAIDED_MALLOC_LENT_H

#include "blocks/block.h"

/* A flag of a block that is a root until it is freed. */
#define TINGE_BLOCK_KEPT TINGE_BLOCK_FIRST_FLAG

typedef enum tinge_borrower {
    TINGE_LENT_TO_EPOLL,
    TINGE_LENT_TO_SIGNALS, /* as the value of a timer, or of a signal that is or will be queued */
    TINGE_LENT_FOR_GOOD,   /* if its block has TINGE_BLOCK_KEPT */
    TINGE_BORROWERS
} tinge_borrower;

/* Call once, as the heap starts. False if there is no memory for the record. */
bool tinge_lent_init(void);

/* Notes any word, before it is handed over. The caller keeps it reachable until that is done. These
 * take no lock. */
void tinge_lend(tinge_borrower borrower, uintptr_t word);
void tinge_lend_to_signal(int number, uintptr_t word);
void tinge_lend_for_good(const void *inside);

/* The signals for which any address has been lent. */
uint64_t tinge_lent_signals(void);

/* In a pause: visits the blocks in use that were lent, and forgets the other addresses and those
 * for which `stays` is false. */
typedef bool tinge_lent_fn(tinge_block_id block, void *context);
void tinge_lent_sift(tinge_borrower borrower, tinge_lent_fn *stays, void *context);

#endif
