#include "linked/control/promotion.h"

#include "memory/address.h"
#include "os/memory.h"

#include <math.h>

#define SMOOTHING 0.5
#define MOST_KEEPS_SKIPPED 31

/* Less is no evidence, and a heap with no room for more cannot spare a page for the sample. */
#define TELLING_BYTES (4 * TINGE_GRANULE_BYTES)

/* A keep costs the survivors another mark, so it is tried only when what is promoted dies, and ever
 * more seldom while it does not help. No young cycle runs meanwhile. */
void tinge_promotion_old_began(tinge_promotion *self, bool has_room)
{
    self->keeps_young = self->birth == TINGE_BORN_YOUNG && self->old_was_fleeting &&
                        (has_room || tinge_promotion_is_futile(self)) &&
                        self->keeps_skipped++ >= self->keeps_to_skip;
}

static void judge_keep(tinge_promotion *self, const tinge_cycle_report *report)
{
    bool has_helped = (double)report->live_bytes < self->share * (double)report->examined_bytes / 4;

    self->is_judging_keep = false;
    self->suspects_chain = has_helped;
    self->keeps_skipped = 0;
    self->keeps_to_skip =
        has_helped ? 0 : (unsigned)tinge_min(2 * self->keeps_to_skip + 1, MOST_KEEPS_SKIPPED);
}

static void judge_sample(tinge_promotion *self, const tinge_cycle_report *report)
{
    if (report->live_bytes < report->examined_bytes / 2) {
        self->birth = TINGE_BORN_YOUNG;
        self->share = (double)report->live_bytes / (double)report->examined_bytes;
    }
}

void tinge_promotion_young_ended(tinge_promotion *self, const tinge_cycle_report *report,
                                 uint64_t eden_bytes)
{
    if (self->birth == TINGE_BORN_SAMPLED)
        judge_sample(self, report);
    else if (self->is_judging_keep)
        judge_keep(self, report);
    if (self->birth != TINGE_BORN_YOUNG || self->keeps_young)
        return;

    double share = fmin(1, (double)report->promoted_bytes / ((double)eden_bytes + 1));

    self->share += SMOOTHING * (share - self->share);
    if (tinge_promotion_awaits_verdict(self) && !report->is_exact &&
        report->examined_bytes >= TELLING_BYTES &&
        report->live_bytes > report->examined_bytes / 4 * 3) {
        self->birth = TINGE_BORN_SAMPLED;
        self->share = 1;
    }
}

/* What still lives of those born old is what one young cycle, as late as there is room for, would
 * have had to keep. A program that asks for a full cycle is likely to go on to other work. */
static void judge_birth(tinge_promotion *self, const tinge_cycle_report *report,
                        size_t most_young_bytes)
{
    bool is_telling = report->born_old_bytes >= TELLING_BYTES;

    if (is_telling &&
        report->born_old_live_bytes < tinge_min(report->born_old_bytes, most_young_bytes) / 2) {
        self->birth = TINGE_BORN_YOUNG;
        self->suspects_chain = true;
    } else if (report->is_exact) {
        self->birth = TINGE_BORN_YOUNG;
    } else {
        self->birth = is_telling && self->old_was_fleeting ? TINGE_BORN_OLD : TINGE_BORN_SAMPLED;
    }
}

void tinge_promotion_old_ended(tinge_promotion *self, const tinge_cycle_report *report,
                               size_t most_young_bytes)
{
    self->old_was_fleeting = report->live_bytes < report->examined_bytes / 4 * 3;
    self->suspects_chain &= self->old_was_fleeting;
    self->is_judging_keep = self->keeps_young;
    self->keeps_young = false;
    if (self->birth != TINGE_BORN_YOUNG)
        judge_birth(self, report, most_young_bytes);
}
