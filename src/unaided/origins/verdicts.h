/* verdicts.h: which sites match a set of rules. The helper is asked about each site once. A site
 * that it has not judged matches nothing, so its blocks are neither collected nor suppressed. */
#ifndef TINGE_UNAIDED_ORIGINS_VERDICTS_H
#define TINGE_UNAIDED_ORIGINS_VERDICTS_H

#include "unaided/origins/sites.h"

/* Call before main, once malloc works. False, after a message, if TINGE_COLLECT_ONLY is no good. */
bool tinge_verdicts_prepare(void);

/* Judges the sites that are new, if there are such rules, and returns whether any matches. It waits
 * for the helper, and calls no malloc. */
bool tinge_verdicts_update(tinge_rule_set rules);

#endif
