# One set of sources, built in each mode.
api_test_sources = files('access_test.c', 'conservative_test.c', 'fibers_test.c', 'fork_test.c',
  'goal_test.c', 'inspect_test.c', 'misuse_test.c', 'objects_test.c', 'options_test.c', 'roots_test.c',
  'threads_test.c')

foreach mode, mode_args : linked_modes
  program = executable('api-test-' + mode, api_test_sources,
    c_args: [internal_args, '-UTINGE_NO_MODE_CHECK', mode_args],
    include_directories: internal_include,
    dependencies: [tingegc_static_dep, criterion_dep])
  test('api-' + mode, program, suite: 'api', timeout: 300)
  test('api-verified-' + mode, program, env: ['TINGE_VERIFY=1'],
    args: ['--filter', '@(access|conservative|fibers|objects|roots)/*'], suite: 'api', timeout: 300)
endforeach
