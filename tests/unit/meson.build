# Each name is a Criterion program, NAME_test.c, that reaches inside the core.
unit_tests = [
  'commit',
  'machine',
  'os',
  'page_alloc',
  'reserve',
  'settings',
  'telemetry',
  'fixed_space',
  'block_reuse',
  'cards',
  'colors',
  'director',
  'marker',
  'page_maps',
  'root_set',
  'tenure',
]

foreach name : unit_tests
  test(name, executable(name + '_test', name + '_test.c', c_args: internal_args,
      include_directories: internal_include,
      dependencies: [tingegc_static_dep, criterion_dep]),
    suite: 'unit', timeout: 120)
endforeach
