/* report.h: an unaided cycle in the statistics and the log. */
#ifndef TINGE_UNAIDED_REPORT_H
#define TINGE_UNAIDED_REPORT_H

#include "unaided/collection.h"

/* Called on the thread that ran the cycle. Its own copy of stderr cannot be swapped for one of the
 * program's files between the check and the write. */
void tinge_collection_report(const tinge_collection *cycle);

#endif
