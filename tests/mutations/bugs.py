"""Realistic bugs, each with the test that must fail when it is planted. See docs/testing.md."""
from typing import NamedTuple


class Bug(NamedTuple):
    name: str
    file: str
    right: str  # occurs once in the file
    wrong: str  # takes its place
    program: str  # in the build directory
    test: str  # as Criterion's --filter names it


MOVING = "tests/integration/moving/moving-colored"
PLAIN = "tests/integration/moving/moving-plain"
GENERATIONS = "tests/integration/moving/generations-colored"
ZEROING = "tests/integration/moving/zeroing-colored"
REFERENCES = "tests/integration/references/references-colored"
FIXED = "tests/integration/fixed/fixed_test"

BUGS = [
    # The rules of the generations.
    Bug("rule1-page-picks-table", "src/collect/moving/barrier.h",
        "tinge_forwarding_at(tinge_generation_of_color(ref), tinge_colored_strip(ref))",
        "tinge_forwarding_at(tinge_generation_at(tinge_colored_strip(ref))"
        " ?: tinge_generation_of_color(ref), tinge_colored_strip(ref))",
        GENERATIONS, "rule/a_young_color_picks_the_young_table_though_its_page_is_now_old"),
    Bug("rule1-color-picks-new-color", "src/collect/moving/barrier.h",
        "? tinge_generation_at(object) : tinge_old", "? tinge_young : tinge_old",
        GENERATIONS, "rule/a_pointer_to_a_promoted_object_heals_to_the_old_color"),
    Bug("rule1-promoted-target-unmarked", "src/collect/moving/trace.h",
        "own || (generation->phase == TINGE_PHASE_MARK &&", "own || (false &&",
        GENERATIONS, "rule/the_old_generation_marks_the_old_target_of_a_young_colored_pointer"),
    Bug("rule2-promoted-before-pause", "src/collect/moving/select.c",
        "tinge_page_promote(page, TINGE_GRANULE_PROMOTING)",
        "tinge_page_promote(page, TINGE_GRANULE_OLD)",
        GENERATIONS, "rule/a_page_turns_old_in_the_relocate_start_pause"),
    Bug("rule2-promoted-after-pause", "src/collect/moving/flip.c",
        "tinge_pages.generation_of_state[TINGE_GRANULE_PROMOTING] = tinge_old;", "",
        GENERATIONS, "rule/a_page_turns_old_in_the_relocate_start_pause"),
    Bug("rule2-stale-sequence", "src/heap/page.c",
        "page->born[TINGE_OLD] = tinge_old->sequence;", "",
        GENERATIONS, "rule/a_page_promoted_during_an_old_mark_survives_it"),
    Bug("rule3-dirty-by-target", "src/collect/moving/relocate.c",
        "if (tinge_is_pointer(ref.bits) && (heal",
        "if (tinge_is_pointer(ref.bits) &&"
        " tinge_generation_at(tinge_colored_strip(ref)) == tinge_young && (heal",
        GENERATIONS, "rule/old_relocation_dirties_a_young_colored_slot_whose_target_is_old_already"),
    Bug("rule3-promoting-copy-clean", "src/collect/moving/relocate.c",
        ".card_colors = to_old ?", ".card_colors = to_old && !table->promotes ?",
        GENERATIONS, "rule/a_copy_dirties_a_young_colored_slot_whose_target_is_old_already"),
    Bug("rule3-old-copy-clean", "src/collect/moving/relocate.c",
        ".card_colors = to_old ?", ".card_colors = table->promotes ?",
        GENERATIONS, "rule/old_relocation_dirties_the_cards_of_the_copy"),
    Bug("rule3-slid-copy-clean", "src/collect/moving/relocate.c",
        "tinge_object_visit(to, shape, settle_slot, self);", "",
        GENERATIONS, "rule/compaction_in_place_dirties_the_cards_where_objects_land"),
    Bug("rule3-promoted-page-clean", "src/collect/moving/evacuate.c",
        "tinge_card_dirty(agent->cards, (uintptr_t)slot);", ";",
        GENERATIONS, "rule/promotion_in_place_dirties_the_cards_of_young_slots"),
    Bug("rule3-scan-follows-old-colors", "src/collect/moving/card_scan.c",
        "!(bits & tinge_young->colors) ||", "!bits ||",
        GENERATIONS, "rule/a_card_scan_leaves_old_colored_slots_alone"),
    Bug("rule4-old-mark-ends-first", "src/collect/moving/cycle.c",
        "begin_marking(&young, also);",
        "begin_marking(&young, also); if (also) tinge_mark_heap(tinge_old);",
        GENERATIONS, "rule/an_old_object_that_only_a_young_one_holds_survives_an_old_cycle"),
    Bug("rule4-promoted-slot-made-good", "src/collect/moving/card_scan.c",
        "tinge_old->remapped", "tinge_old->good",
        GENERATIONS, "rule/the_old_mark_follows_the_slots_of_what_was_promoted_just_before_it"),
    Bug("rule4-old-tables-go-first", "src/collect/moving/cycle.c",
        "begin_marking(&young, also);",
        "begin_marking(&young, also); if (also) tinge_forward_retire(tinge_old);",
        GENERATIONS, "rule/old_tables_last_until_the_young_objects_slots_are_healed"),
    Bug("rule5-promoted-referent-weak", "src/collect/moving/weak.c",
        "tinge_target_generation(seen, object) != generation ||", "",
        REFERENCES, "generation/a_referent_promoted_since_its_slot_was_colored_counts_as_old"),
    Bug("rule5-comparison-heals", "src/collect/moving/weak.c",
        "if (!(seen.bits & tinge_mask.weak_bad))",
        "tinge_addr at = tinge_resolve(tinge_agent_of(context->carrier), seen);"
        " tinge_slot_heal(slot, &seen, tinge_addr_color(at, tinge_generation_at(at)->good));"
        " if (!(seen.bits & tinge_mask.weak_bad))",
        REFERENCES, "generation/a_comparison_does_not_heal_across_generations"),
    Bug("rule6-young-during-relocation", "src/collect/moving/cycle.c",
        "tinge_hold_at(generation->id, TINGE_HOLD_RELOCATE_STARTED);",
        "if (generation == tinge_old) tinge_driver_run_young();",
        GENERATIONS, "rule/a_young_cycle_waits_for_the_end_of_old_relocation"),
    Bug("rule6-freed-page-keeps-cards", "src/heap/page.c",
        "tinge_cards_forget(page->start, page->bytes);", ";",
        GENERATIONS, "rule/a_freed_page_leaves_no_dirty_card_and_its_queue_entry_does_no_harm"),
    Bug("rule6-shared-cards-cleaned", "src/heap/cards.c",
        "if (tinge_card.mask < (tinge_heap.reserved_bytes - 1) >> TINGE_CARD_SHIFT) return;",
        "if (bytes >= (tinge_card.mask + 1) * TINGE_CARD_BYTES)"
        " { __builtin_memset(table->cards, 0, tinge_card.mask + 1); return; }",
        GENERATIONS, "overlap_rule/freeing_a_page_spares_the_cards_that_it_shares"),
    Bug("rule7-no-promotion-of-all", "src/collect/moving/cycle.c",
        "collect_young(plan->kind, true, NULL);", "collect_young(plan->kind, false, NULL);",
        GENERATIONS, "rule/collect_frees_a_dead_object_on_a_page_that_a_pin_keeps_young"),
    Bug("rule6-no-copy-budget", "src/collect/moving/select.c",
        "chosen.budget_bytes = OLD_COPY_BUDGET_BYTES;", "chosen.budget_bytes = SIZE_MAX;",
        GENERATIONS, "budget_rule/an_old_cycle_copies_256_mib_and_leaves_the_rest_to_the_next"),
    Bug("rule7-no-healing-cycle", "src/collect/moving/cycle.c",
        "collect_young(plan->kind, true, NULL); collect_young(plan->kind, false, NULL);",
        "collect_young(plan->kind, true, NULL);",
        GENERATIONS, "rule/collect_frees_a_dead_ring_through_both_generations"),
    Bug("starts-cleared-for-a-mark", "src/collect/moving/card_scan.c",
        "tinge_addr object = tinge_bit_object(page->start, page->shift, bit);",
        "tinge_addr object = tinge_bit_object(page->start, page->shift, bit);"
        " if (tinge_old->phase == TINGE_PHASE_MARK && !tinge_is_marked(tinge_old, object))"
        " continue;",
        GENERATIONS, "rule/a_card_scan_finds_an_object_that_the_old_mark_has_not_reached"),
    Bug("starts-keep-the-dead", "src/heap/live_map.c",
        "uint64_t *marks = page->marks;",
        "uint64_t *marks = page->marks;"
        " for (size_t i = 0; page->pins && i < tinge_map_words(page); i++)"
        " marks[i] |= page->starts[i];",
        GENERATIONS, "rule/a_card_scan_passes_over_an_object_that_the_last_mark_found_dead"),

    # Cards.
    Bug("card-first-entry-skipped", "src/collect/moving/card_scan.c",
        "size_t i = buffer->first;", "size_t i = buffer->first + 1;",
        GENERATIONS, "card/a_few_dirty_cards_of_a_large_array_are_found"),
    Bug("card-not-dirtied-again", "src/collect/moving/card_scan.c",
        "tinge_card_dirty(&self->tracer->cards, (uintptr_t)slot)", "1",
        GENERATIONS, "card/a_card_is_dirtied_again_for_as_long_as_it_points_to_a_young_object"),
    Bug("card-overlap-ignored", "src/collect/moving/card_scan.c",
        "at += table_span_bytes", "at += job->heap_bytes",
        GENERATIONS, "overlap/a_dirty_card_stands_for_every_address_that_maps_to_it"),
    Bug("card-exchange-skips-barrier", "src/api/access.c",
        "tinge_active_space->swapped(context, slot, before, after);", "",
        GENERATIONS, "card/every_way_to_write_a_slot_dirties_its_card"),
    Bug("card-queue-lost-at-detach", "src/collect/moving/agent.h",
        "tinge_card_queue_flush(agent->cards);",
        "if (!agent->is_mutator) tinge_card_queue_flush(agent->cards);",
        GENERATIONS, "card/a_thread_that_detaches_leaves_its_queue_behind"),

    # Healing.
    Bug("heal-slot-left-stale", "src/collect/moving/moving_space.c",
        "tinge_slot_heal(slot, &seen, good);", "",
        MOVING, "barrier/a_load_heals_its_slot_at_each_flip"),
    Bug("heal-overwrites-a-store", "src/collect/moving/moving_space.c",
        "tinge_slot_heal(slot, &seen, good);", "*(uintptr_t *)slot = good.bits;",
        MOVING, "barrier/healing_never_undoes_a_store"),
    Bug("heal-blocked-thread-missed", "src/threads/safepoint.c",
        "if (mutator->epoch != tinge_threads.epoch) catch_up(mutator);", "",
        MOVING, "safepoint/the_cycle_heals_a_blocked_threads_frames_after_the_pause"),
    Bug("heal-plain-local-twice", "src/collect/moving/flip.c",
        "(inside.at - from.at)) | FORWARDED", "(inside.at - from.at))",
        PLAIN, "in_place/a_local_that_is_registered_twice_is_forwarded_once"),
    Bug("table-freed-early", "src/collect/moving/cycle.c",
        "tinge_evacuate(generation, &chosen);",
        "tinge_evacuate(generation, &chosen); tinge_catch_up_all();"
        " tinge_forward_retire(generation);",
        MOVING, "relocate/an_emptied_page_is_reused_while_stale_slots_still_point_into_it"),

    # Marking.
    Bug("mark-load-does-not-mark", "src/collect/moving/barrier.c",
        "if (generation->phase == TINGE_PHASE_MARK)", "if (0)",
        MOVING, "barrier/a_load_marks_what_the_program_then_hides_from_the_marker"),
    Bug("mark-end-skips-a-thread", "src/collect/mark_end.c",
        "marking->flush(mutator, marking);", ";",
        MOVING, "mark/a_mark_end_pause_that_finds_work_goes_back_to_marking"),
    Bug("mark-entries-lost-at-detach", "src/collect/moving/flip.c",
        "tinge_agent_flush(tinge_agent_of(mutator));",
        "tinge_card_queue_flush(tinge_agent_of(mutator)->cards);",
        MOVING, "mark/a_thread_that_detaches_leaves_its_entries_behind"),
    Bug("mark-prefetch-queue-dropped", "src/collect/marker.h",
        "while (in != out)", "while (0)",
        "tests/unit/marker_test", "marker/an_interruption_loses_nothing"),
    Bug("mark-hand-dropped", "src/collect/marker.h",
        "} } tinge_mark_put_down(feed, hand); while", "} } while",
        MOVING, "mark/each_reachable_object_is_counted_once"),
    Bug("mark-last-part-skipped", "src/collect/object_entry.h",
        "(part + 1) * part_bytes < shape.payload_bytes",
        "(part + 2) * part_bytes <= shape.payload_bytes",
        MOVING, "mark/parts_may_split_an_inline_struct"),

    # Relocation and pins.
    Bug("race-loser-keeps-its-copy", "src/heap/forward.h",
        "return winner ? tinge_forward_decode(winner) : copy;", "return copy;",
        MOVING, "relocate/a_mutator_that_loses_the_race_takes_the_winners_copy_and_drops_its_own"),
    Bug("remap-ignores-tables", "src/collect/moving/remap.c",
        "if (!table) {", "if (1) {",
        MOVING, "remap/stale_loads_bring_a_pass_that_heals_every_kind_of_object"),
    Bug("hash-left-behind", "src/collect/moving/relocate.c",
        "shape.header |= TINGE_HEADER_HASH_STORED;", "",
        MOVING, "in_place/hashes_and_alignment_survive_the_shortest_slides"),
    Bug("pin-ignored", "src/collect/moving/select.c",
        "atomic_load(&page->pins) != 0", "0",
        MOVING, "pin/a_pin_alone_keeps_an_object_in_place_and_what_it_refers_to_alive"),
    Bug("pin-after-choice-ignored", "src/collect/moving/moving_space.c",
        "atomic_store(&page->held, true);", "",
        MOVING, "pin/a_pin_taken_at_any_point_holds"),
    Bug("pin-ignored-by-a-mutator", "src/collect/moving/relocate.c",
        "to = is_held(self.page) ?", "to = 0 ?",
        MOVING, "pin/a_mutator_does_not_copy_from_a_page_that_was_pinned_after_its_choice"),
    Bug("unpin-does-not-mark", "src/collect/moving/moving_space.c",
        "tinge_keep_alive(tinge_agent_of(context->carrier), tinge_generation_at(object), object);",
        "",
        MOVING, "pin/an_object_that_is_unpinned_at_any_point_lives_on_as_a_local"),

    # The fixed mode's log of overwritten pointers.
    Bug("satb-store-not-logged", "src/collect/fixed/space.c",
        "tinge_satb_log(context, tinge_slot_read(slot));", "",
        FIXED, "snapshot/a_store_keeps_what_it_overwrites"),
    Bug("satb-removed-root-not-logged", "src/collect/fixed/space.c",
        "tinge_satb_log(context, bits);", "",
        FIXED, "snapshot/a_removed_root_keeps_its_object_for_this_cycle_only"),
    Bug("satb-full-buffer-loses-an-entry", "src/collect/fixed/satb.c",
        "enqueue(agent->log, SLOTS - t->satb_index_);",
        "enqueue(agent->log, SLOTS - t->satb_index_ - 1);",
        FIXED, "snapshot/full_buffers_reach_the_workers"),

    # Safepoints.
    Bug("zeroing-keeps-a-stale-pointer", "src/collect/moving/allocate.c",
        "TINGE_FRAME(t, object);", "void *copy = object; TINGE_FRAME(t, copy);",
        ZEROING, "zeroing/an_object_that_moves_meanwhile_is_not_scanned_and_ends_up_clear"),
    Bug("zeroing-object-is-scanned", "src/collect/moving/allocate.c",
        "shape.header |= TINGE_HEADER_UNBUILT;", "",
        ZEROING, "zeroing/an_object_that_moves_meanwhile_is_not_scanned_and_ends_up_clear"),
    Bug("zeroing-shows-an-unset-tag", "src/collect/moving/allocate.c",
        "if (shape.type->trace) {", "if (false) {",
        ZEROING, "zeroing/no_cycle_gets_hold_of_a_traced_object_before_its_tag_is_set"),
    Bug("request-lost-while-disabled", "src/api/thread.c",
        "if (earlier != TINGE_LATCH_DISABLED) tinge_latch_rearm(context->carrier);",
        "t->latch_ = earlier;",
        MOVING, "safepoint/disabled_regions_nest_and_a_request_waits_for_the_outermost"),
]
