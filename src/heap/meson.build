core_sources += files(
  'commit.c',
  'committer.c',
  'ledger.c',
  'page_alloc.c',
  'reserve.c',
  'views.c',
)
