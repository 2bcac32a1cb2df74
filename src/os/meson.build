core_sources += files(
  'cgroup.c',
  'clock.c',
  'futex.c',
  'lines.c',
  'machine.c',
  'memory.c',
  'numa.c',
  'numa_discover.c',
  'parse.c',
  'settings.c',
  'sys.c',
  'thread.c',
)
