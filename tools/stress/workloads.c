/* workloads.c: the list of workloads. */
#include "workloads.h"

#define CLEARINGS "weak slots cleared"

const dialect *default_dialect;

const workload workloads[] = {
    { "graphs", "private and shared random graphs on pages of all three sizes", .run = run_graphs },
    { "churn", "old objects that keep getting young children", "young cycles asked for",
      .run = run_churn },
    { "promotion", "objects that are promoted while the old generation is marked",
      "whole cycles asked for", .run = run_promotion },
    { "arrays", "huge arrays, written at scattered slots", .run = run_arrays },
    { "pins", "many lasting pins and some brief ones, used from blocking regions", "pins",
      .run = run_pins },
    { "threads", "short-lived threads that hand graphs on", "threads", .run = run_threads },
    { "fibers", "fibers that park with live locals and resume on other threads", "migrations",
      .run = run_fibers },
    { "fork", "children that check, change and collect their copy of a heap with pins", "children",
      .run = run_fork },
    { "full", "a heap that is filled until allocation fails, and then recovers", "recoveries",
      .run = run_full, .needs_limit = true },
    { "references", "references of all four kinds, finalizers and ephemerons", "references queued",
      .run = run_references },
    { "values", "weak slots, tagged values, unmoving objects, coroutine stacks and records",
      CLEARINGS, .run = run_values },
    { "one-tag", "the same, where a pointer has one low tag", CLEARINGS, .run = run_values,
      .encoding = ENCODING_ONE_TAG },
    { "tags", "the same, where it has any of three", CLEARINGS, .run = run_values,
      .encoding = ENCODING_TAGS },
    { "nan-boxes", "the same, where it is a NaN with four bits of type", CLEARINGS,
      .run = run_values, .encoding = ENCODING_NAN },
    { "offsets", "the same, where it is bare and doubles are offset", CLEARINGS, .run = run_values,
      .encoding = ENCODING_OFFSET },
    { "heaps", "heaps of every mode and encoding, made and destroyed while others run",
      "heaps destroyed", .run = run_heaps },
    { "malloc", "malloc, realloc, free and leaks under the preloaded library", .run = NULL,
      .needs_limit = true },
    { .name = NULL },
};

size_t share_bytes(void)
{
    return this_run->plan.live_bytes / this_run->plan.threads;
}
