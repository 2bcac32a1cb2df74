# These use no framework, so that a cross build can run them under an emulator.
foreach mode, mode_args : linked_modes
  program = executable('codegen-test-' + mode,
    'aarch64.c', 'codegen_test.c', 'sequences.c', 'x86_64.c',
    c_args: [internal_args, '-UTINGE_NO_MODE_CHECK', mode_args],
    include_directories: internal_include,
    dependencies: tingegc_static_dep,
    build_by_default: criterion_dep.found())
  if criterion_dep.found()
    test('codegen-' + mode, program, protocol: 'tap', suite: 'api', timeout: 120)
    test('codegen-verified-' + mode, program, env: ['TINGE_VERIFY=1'], protocol: 'tap',
      suite: 'api', timeout: 120)
  endif
endforeach
