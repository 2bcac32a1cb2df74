/* board.h: weak slots on which threads race, with objects that can be checked without a model. */
#ifndef TINGE_STRESS_BOARD_H
#define TINGE_STRESS_BOARD_H

#include "crew.h"
#include "dialect.h"

/* It must stay in place for as long as its heap runs finalizers. */
typedef struct board {
    const dialect *dialect;
    tinge_ref weak, strong;                            /* roots: two arrays of one length */
    _Atomic uint64_t finalizers_added, finalizers_run; /* relaxed: read once all have ended */
} board;

void board_start(actor *self, board *b, const dialect *d);

/* No two actors that run on one board at once may have the same index. */
void board_run(actor *self, board *b, unsigned steps);

#endif
