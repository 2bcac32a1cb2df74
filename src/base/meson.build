core_sources += files(
  'clock.c',
  'futex.c',
  'log.c',
  'output.c',
  'parse.c',
  'symbols.c',
  'sys.c',
)
