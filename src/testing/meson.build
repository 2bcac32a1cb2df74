core_sources += files(
  'chaos.c',
  'hold.c',
)
