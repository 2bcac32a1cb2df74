#include "unaided/heap_passes.h"

#include "unaided/conservative.h"
#include "unaided/jobs.h"

static bool has_roots(const tinge_span *span)
{
    const tinge_kind_rule *rule = &tinge_kind_rules[span->kind];

    return rule->condemned != TINGE_BLOCK_IN_USE || rule->is_root;
}

static void condemn_span(tinge_span *span, void *unused)
{
    unsigned condemned = tinge_kind_rules[span->kind].condemned;

    (void)unused;
    /* A root may be unmarked from a marking under other rules. */
    for (tinge_block_id block = { span, 0 };
         condemned != TINGE_BLOCK_IN_USE && block.index < span->block_count; block.index++)
        if (!tinge_block_is_marked(block))
            tinge_block_set_marked(block, true);
    tinge_blocks_unmark(span, condemned);
}

static void condemn_part(tinge_scanner *scanner, tinge_address_range part, void *unused)
{
    (void)scanner;
    tinge_blocks_each_span(part.start, part.end, condemn_span, unused);
}

void tinge_conservative_condemn(void)
{
    tinge_conservative_scan_heap(condemn_part, NULL);
}

static void scan_whole_span(tinge_span *span, void *scanner)
{
    tinge_scan_span(scanner, span);
}

static void scan_root_span(tinge_span *span, void *scanner)
{
    if (has_roots(span))
        tinge_scan_span(scanner, span);
}

static void scan_spans(tinge_scanner *scanner, tinge_address_range part, void *every_kind)
{
    tinge_blocks_each_span(part.start, part.end,
                           *(const bool *)every_kind ? scan_whole_span : scan_root_span, scanner);
}

static void mark_roots_in_span(tinge_span *span, void *unused)
{
    bool (*is_root)(tinge_block_id block) = tinge_kind_rules[span->kind].is_root;

    (void)unused;
    for (tinge_block_id block = { span, 0 }; is_root && block.index < span->block_count;
         block.index++)
        if (tinge_block_use_of(block) == TINGE_BLOCK_ALLOCATED && is_root(block))
            tinge_block_mark(block);
}

static void mark_roots_in_part(tinge_scanner *scanner, tinge_address_range part, void *unused)
{
    (void)scanner;
    tinge_blocks_each_span(part.start, part.end, mark_roots_in_span, unused);
}

static bool any_rule_picks_roots(void)
{
    for (size_t kind = 0; kind < TINGE_BLOCK_KINDS; kind++)
        if (tinge_kind_rules[kind].is_root)
            return true;
    return false;
}

/* Roots are all marked before any is scanned, or most would pass through the mark stacks. */
void tinge_conservative_scan_blocks(bool every_kind)
{
    if (!every_kind && any_rule_picks_roots())
        tinge_conservative_scan_heap(mark_roots_in_part, NULL);
    tinge_conservative_scan_heap(scan_spans, &every_kind);
}

void tinge_conservative_verify(void)
{
    tinge_conservative_scan_blocks(true);
    tinge_conservative_drain(TINGE_NO_DEADLINE);

    tinge_mark_totals missed = tinge_conservative_take_totals();
    TINGE_CHECK(!missed.blocks, "verify: marking missed %zu reachable blocks, one of them at %p",
                missed.blocks, (void *)missed.last_block);
}
