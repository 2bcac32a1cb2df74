core_sources += files(
  'context.c',
  'mutator.c',
  'ranges.c',
  'root_set.c',
  'safepoint.c',
  'stack_roots.c',
  'workers.c',
)
