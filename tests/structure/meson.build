test('layers', find_program('layers_test.py'), suite: 'structure')
if get_option('b_sanitize') == 'none' and not get_option('b_coverage')
  test('owners', find_program('owners_test.py'), args: tingegc_lib.get_static_lib(), suite: 'structure')
endif
