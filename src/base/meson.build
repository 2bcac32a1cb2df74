core_sources += files(
  'clock.c',
  'futex.c',
  'log.c',
  'output.c',
  'owner.c',
  'parse.c',
  'symbols.c',
  'sys.c',
)
