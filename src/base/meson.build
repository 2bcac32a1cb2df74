core_sources += files(
  'clock.c',
  'symbols.c',
  'sys.c',
)
