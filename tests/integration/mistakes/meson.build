encodings = {
  'default': [],
  'nan': ['-DTINGE_POINTER_PREFIX=0xfff8000000000000', '-DTINGE_POINTER_SPARE=0x0007800000000000'],
}

foreach mode, mode_args : linked_modes
  foreach encoding, encoding_args : encodings
    sources = files('sound_test.c', 'stale_test.c', 'verify_test.c')
    settings = {}
    # Looking up lines takes most of the time.
    if encoding == 'default'
      sources += files('handler_test.c')
      settings = {'MISTAKES_REPORTER': leak_report_exe.full_path()}
    endif
    name = 'mistakes-@0@-@1@'.format(encoding, mode)
    program = executable(name, sources,
      c_args: [internal_args, '-UTINGE_NO_MODE_CHECK', '-g', mode_args, encoding_args],
      include_directories: internal_include,
      dependencies: [tingegc_static_dep, criterion_dep])
    test(name, program, env: settings, depends: leak_report_exe,
      suite: 'mistakes', timeout: 300)
  endforeach
endforeach

# Deleting each frame takes minutes, so this only checks that the script can still find them.
test('mutations-frames-apply', find_program('../../mutations/frames.py'), args: ['--check'],
  suite: 'mutations')
