foreach mode, mode_args : linked_modes
  test('mark-end-' + mode, executable('mark-end-test-' + mode, 'mark_end_test.c',
      c_args: [internal_args, '-UTINGE_NO_MODE_CHECK', mode_args],
      include_directories: internal_include,
      dependencies: [tingegc_static_dep, criterion_dep]),
    suite: 'integration', timeout: 120)
endforeach
