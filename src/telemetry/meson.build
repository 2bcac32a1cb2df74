core_sources += files(
  'counters.c',
  'path.c',
  'stats_file.c',
  'trace.c',
  'trace_file.c',
  'trace_format.c',
  'trace_ring.c',
  'trace_writer.c',
)
