# Criterion programs that step a real heap through its cycles, one for each mode.
reference_test_sources = files('fixture.c', 'ephemeron_test.c', 'finalizer_test.c',
  'generation_test.c', 'misuse_test.c', 'phase_test.c', 'reader_test.c', 'reference_test.c',
  'soft_test.c')

foreach mode, mode_args : linked_modes
  program = executable('references-' + mode, reference_test_sources,
    c_args: internal_args + mode_args,
    include_directories: internal_include,
    dependencies: [tingegc_static_dep, criterion_dep])
  test('references-' + mode, program, suite: 'references', timeout: 600)
  if mode == 'colored'
    test('references-one-generation', program, env: ['TINGE_GENERATIONAL=0'],
      suite: 'references', timeout: 600)
  endif
endforeach
