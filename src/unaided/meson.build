# Collecting a program that gives no aid: what the malloc and libgc front ends share.
unaided_sources = files(
  'collection.c',
  'cycle_report.c',
  'farewell.c',
  'keeper.c',
  'own_stack.c',
  'runner.c',
  'scheduler.c',
  'startup.c',
  'suspend.c',
  'suspend_signal.c',
  'trigger.c',
)
