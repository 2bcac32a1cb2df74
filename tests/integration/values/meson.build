encodings = {
  'default': [],
  'nan': ['-DTINGE_POINTER_PREFIX=0xfff8000000000000', '-DTINGE_POINTER_SPARE=0x0007800000000000'],
  'low': ['-DTINGE_POINTER_TAGS=0x2a'],
  'offset': ['-DTINGE_POINTER_PREFIX=0'],
}

foreach mode, mode_args : linked_modes
  foreach encoding, encoding_args : encodings
    sources = files('encoding_test.c')
    if encoding in ['default', 'nan']
      sources += files('stack_test.c', 'unmoving_test.c', 'weak_test.c')
    endif
    name = 'values-@0@-@1@'.format(encoding, mode)
    program = executable(name, sources,
      c_args: [internal_args, '-UTINGE_NO_MODE_CHECK', mode_args, encoding_args],
      include_directories: internal_include,
      dependencies: [tingegc_static_dep, criterion_dep])
    test(name, program, suite: 'values', timeout: 300)
    if encoding == 'nan'
      test(name + '-verified', program, env: ['TINGE_VERIFY=1'], suite: 'values', timeout: 300)
    endif
  endforeach
  executable('interning-' + mode, 'interning.c', c_args: mode_args, dependencies: tingegc_static_dep,
    build_by_default: false)
endforeach
