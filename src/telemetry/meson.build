core_sources += files(
  'counters.c',
  'log.c',
  'output.c',
  'stats_file.c',
)
