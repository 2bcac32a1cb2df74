core_sources += files(
  'arena.c',
  'blocks.c',
  'cache.c',
  'quarantine.c',
  'records.c',
  'size_class.c',
  'slices.c',
  'sweep.c',
  'verify.c',
)
