api_sources += files(
  'access.c',
  'alloc.c',
  'fork.c',
  'handle.c',
  'init.c',
  'roots.c',
  'stats.c',
  'thread.c',
)
