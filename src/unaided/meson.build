# Collecting a program that gives no aid: what the malloc and libgc front ends share.
unaided_sources = files(
  'collection.c',
  'conservative.c',
  'farewell.c',
  'heap_passes.c',
  'jobs.c',
  'keeper.c',
  'own_stack.c',
  'report.c',
  'runner.c',
  'scanners.c',
  'scheduler.c',
  'startup.c',
  'suspend.c',
  'suspend_signal.c',
  'trigger.c',
)

subdir('origins')
subdir('malloc')
subdir('libgc')
