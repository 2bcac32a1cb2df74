core_sources += files(
  'mark_space.c',
  'marker.c',
  'sweep.c',
)
