fixed_test = executable('fixed_test', 'fixture.c', 'heap_test.c', 'locals_test.c',
  'snapshot_test.c', 'sparse_test.c', 'sticky_test.c', 'verify_test.c', 'young_test.c',
  c_args: ['-DTINGE_MODE_FIXED', '-DTINGE_ASSERTS=1'],
  include_directories: [internal_include, include_directories('../../unit')],
  dependencies: [tingegc_static_dep, criterion_dep])
test('fixed', fixed_test, suite: 'integration', timeout: 300)
