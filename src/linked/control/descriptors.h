/* descriptors.h: collecting before the process runs out of files that finalizers would close.
 *
 * The director lets more finalizers wait when cycles are costly, which suits all but descriptors.
 */
#ifndef TINGE_LINKED_CONTROL_DESCRIPTORS_H
#define TINGE_LINKED_CONTROL_DESCRIPTORS_H

#include "linked/threads/mutator.h"

/* For a running thread that is adding finalizers, now and then. A safepoint if it `may_wait`. */
void tinge_descriptors_watch(tinge_mutator *mutator, bool may_wait);

#endif
