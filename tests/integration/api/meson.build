# One set of sources, built in each mode.
api_test_sources = files('access_test.c', 'conservative_test.c', 'exit_test.c', 'fibers_test.c',
  'fork_handlers_test.c', 'fork_test.c', 'goal_test.c', 'inspect_test.c', 'misuse_test.c',
  'objects_test.c', 'options_test.c', 'roots_test.c', 'thread_end_test.c', 'threads_test.c',
  'versions_test.c')

foreach mode, mode_args : linked_modes
  program = executable('api-test-' + mode, api_test_sources,
    c_args: [internal_args, '-UTINGE_NO_MODE_CHECK', mode_args],
    include_directories: internal_include,
    dependencies: [tingegc_static_dep, criterion_dep])
  test('api-' + mode, program, suite: 'api', timeout: 300)
  test('api-verified-' + mode, program, env: ['TINGE_VERIFY=1'],
    args: ['--filter', '@(access|conservative|fibers|objects|roots)/*'], suite: 'api', timeout: 300)
endforeach

# These are built as a user's programs are: with pkg-config's flags, on the shared library.
if get_option('b_sanitize') == 'none'
  test('an-old-library-that-comes-first-is-named', find_program('sh'), suite: 'api',
    args: ['-c', 'ulimit -c 0; "$0" 2>&1 | grep "this process uses another Tinge"',
      executable('old-host', 'old_host.c', dependencies: tingegc_dep, export_dynamic: true)])

  if add_languages('cpp', required: false, native: false)
    test('exceptions-close-c-frames',
      executable('exceptions', 'exceptions.cpp', 'exceptions_frame.c', dependencies: tingegc_dep),
      suite: 'api')
  endif

  if cc.links('int main(void) { return 0; }', args: '-fsanitize=address', name: 'AddressSanitizer')
    fake_stacks = executable('fake-stacks', 'fake_stacks.c',
      c_args: ['-DTINGE_MODE_PLAIN', '-fsanitize=address'], link_args: '-fsanitize=address',
      dependencies: tingegc_dep)
    foreach outcome, fake : {'refused': '1', 'scanned': '0'}
      test('sanitized-stacks-are-' + outcome, fake_stacks, args: outcome, suite: 'api',
        env: {'ASAN_OPTIONS': 'detect_leaks=0:detect_stack_use_after_return=' + fake})
    endforeach
  endif
endif
