core_sources += files(
  'committer.c',
  'crew.c',
  'mark_space.c',
  'marker.c',
  'quota.c',
  'workers.c',
)
