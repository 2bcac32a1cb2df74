stress_test = find_program('stress_test.py')

# name: [mode, settings, flags]
stress_passes = {
  'colored': ['colored', [], []],
  'colored-one-generation': ['colored', ['TINGE_GENERATIONAL=0'], []],
  'colored-chaos': ['colored', [], ['--chaos']],
  'colored-no-limit': ['colored', [], ['--no-limit']],
  'colored-helpers-chaos': ['colored', [], ['--helpers', '--chaos']],
  'colored-no-background': ['colored', ['TINGE_BACKGROUND=off'], []],
  'colored-one-core': ['colored', [], ['--cpus', '1']],
  'plain': ['plain', [], []],
  'plain-one-generation': ['plain', ['TINGE_GENERATIONAL=0'], []],
  'plain-conservative': ['plain', [], ['--conservative']],
  'plain-helpers-no-background': ['plain', ['TINGE_BACKGROUND=off'], ['--helpers']],
  'fixed-helpers-one-core': ['fixed', [], ['--helpers', '--cpus', '1']],
  'fixed': ['fixed', [], []],
  'fixed-no-limit': ['fixed', [], ['--no-limit']],
  'fixed-conservative-chaos': ['fixed', [], ['--conservative', '--chaos']],
}

foreach name, pass : stress_passes
  test('stress-' + name, stress_test, args: ['pass', stress_programs[pass[0]], pass[2]],
    env: ['TINGE_VERIFY=1'] + pass[1], suite: 'stress', timeout: 600)
endforeach

test('stress-malloc', stress_test, args: ['malloc', stress_programs['plain']],
  depends: [stress_malloc, malloc_lib], suite: 'stress', timeout: 300)
test('stress-malloc-no-background', stress_test, args: ['malloc', stress_programs['plain']],
  env: 'TINGE_BACKGROUND=off', depends: [stress_malloc, malloc_lib], suite: 'stress', timeout: 300)
test('stress-ranges', stress_test, args: ['ranges', stress_programs['colored']],
  env: 'TINGE_VERIFY=1', suite: 'stress', timeout: 300)
test('stress-usage', stress_test, args: ['usage', stress_programs['colored']],
  depends: stress_programs['plain'], suite: 'stress', timeout: 120)

sabotaged_stress = executable('sabotaged-stress', 'sabotage.c',
  objects: stress_programs['plain'].extract_all_objects(recursive: false),
  c_args: linked_modes['plain'],
  link_args: '-Wl,--wrap=tinge_copy_refs,--wrap=tinge_identity_hash,--wrap=tinge_root_add,'
    + '--wrap=tinge_root_remove,--wrap=tinge_compare_exchange,--wrap=tinge_clone,'
    + '--wrap=tinge_pin,--wrap=tinge_unpin,--wrap=tinge_pinned_object,--wrap=tinge_collect_young',
  dependencies: [tingegc_static_dep, tools_common_dep])
test('stress-can-fail', stress_test, args: ['sabotage', sabotaged_stress],
  suite: 'stress', timeout: 300)
