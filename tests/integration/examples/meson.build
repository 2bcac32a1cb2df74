examples_test = find_program('examples_test.py')
source_root = meson.project_source_root()

foreach mode, program : list_programs
  test('guide-example-' + mode, examples_test, args: ['example', mode, program],
    suite: 'examples', timeout: 120)
endforeach
test('guide-matches-example', examples_test,
  args: ['guide', source_root / 'docs/embedding.md', source_root / 'tools/examples/list.c'],
  suite: 'examples')

foreach mode, program : scheme_programs
  foreach check : ['scheme', 'scheme-tiny-heap']
    test(check + '-' + mode, examples_test,
      args: [check, mode, program, source_root / 'tools/examples/scheme/programs'],
      suite: 'examples', timeout: 600)
  endforeach
  test('scheme-limits-' + mode, examples_test, args: ['scheme-limits', program, files('limits.scm')],
    suite: 'examples', timeout: 300)
endforeach

header_args = ['headers', source_root / 'include', files('header_use.c')]
test('headers-as-c', examples_test, args: [header_args, 'c', 'c11', cc.cmd_array()],
  suite: 'examples', timeout: 120)
if add_languages('cpp', required: false, native: false)
  test('headers-as-c++', examples_test,
    args: [header_args, 'c++', 'c++11', meson.get_compiler('cpp').cmd_array()],
    suite: 'examples', timeout: 120)
endif
