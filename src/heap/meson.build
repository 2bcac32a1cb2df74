core_sources += files(
  'commit.c',
  'committer.c',
  'fixed_arena.c',
  'fixed_cache.c',
  'fixed_records.c',
  'fixed_space.c',
  'ledger.c',
  'page_alloc.c',
  'reserve.c',
  'size_class.c',
  'slices.c',
  'views.c',
)
