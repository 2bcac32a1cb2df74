foreach mode, mode_args : linked_modes
  foreach encoding, encoding_args : {
      'default': [],
      'encoded': ['-DTINGE_POINTER_PREFIX=0xfff8000000000000', '-DTINGE_POINTER_TAGS=0x0a']}
    name = 'snapshots-@0@-@1@'.format(encoding, mode)
    test(name,
      executable(name, 'snapshot_test.c',
        c_args: [internal_args, '-UTINGE_NO_MODE_CHECK', mode_args, encoding_args],
        include_directories: internal_include,
        dependencies: [tingegc_static_dep, criterion_dep, jansson_dep]),
      suite: 'snapshots', timeout: 300)
  endforeach
endforeach
