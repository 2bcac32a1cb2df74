test('steps-parts', executable('steps-parts-test', 'agenda_test.c', 'choice_test.c', 'crew_test.c',
    'promotion_test.c',
    'price_test.c', 'quota_test.c',
    c_args: internal_args,
    include_directories: internal_include,
    dependencies: [tingegc_static_dep, criterion_dep]),
  suite: 'steps', timeout: 300)

# One set of sources, built in each mode.
foreach mode, mode_args : linked_modes
  sources = files('background_test.c', 'help_test.c', 'offer_test.c', 'phases_test.c',
    'ranged_test.c')
  if mode != 'fixed'
    sources += files('half_moved_test.c')
  endif
  program = executable('steps-test-' + mode, sources,
    c_args: [internal_args, '-UTINGE_NO_MODE_CHECK', mode_args],
    include_directories: internal_include,
    dependencies: [tingegc_static_dep, criterion_dep])
  test('steps-' + mode, program, suite: 'steps', timeout: 300)
endforeach

# A sanitizer has a malloc of its own.
if get_option('b_sanitize') == 'none'
  # The compiler must keep every allocation, though the program loses what it gets.
  leaky = executable('leaky', 'leaky.c', c_args: '-fno-builtin')
  test('steps-preloaded',
    executable('steps-preloaded-test', 'preloaded_test.c', dependencies: [core_dep, criterion_dep]),
    env: {'STEPS_PROGRAM': leaky.full_path(), 'STEPS_LIBRARY': malloc_lib.full_path()},
    depends: [leaky, malloc_lib], suite: 'steps', timeout: 300)
endif
