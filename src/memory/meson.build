core_sources += files(
  'backing.c',
  'commit.c',
  'granule_fork.c',
  'granule_guards.c',
  'granule_holes.c',
  'granule_pool.c',
  'granule_upkeep.c',
  'granules.c',
  'ledger.c',
  'reserve.c',
  'tables.c',
  'views.c',
)
