stress_test = find_program('stress_test.py')

# Each mode runs every workload, and each variation those that it bears on most. The soak runs all.
# name: [mode, settings, flags, workloads]
stress_passes = {
  'colored': ['colored', [], [], ''],
  'colored-one-generation': ['colored', ['TINGE_GENERATIONAL=0'], [], 'graphs pins full references'],
  'colored-chaos': ['colored', [], ['--chaos'], 'graphs promotion arrays pins references'],
  'colored-no-limit': ['colored', [], ['--no-limit'], 'churn promotion arrays pins'],
  'colored-helpers-chaos': ['colored', [], ['--helpers', '--chaos'], 'churn threads fibers'],
  'colored-no-background': ['colored', ['TINGE_BACKGROUND=off'], [], 'graphs fork references'],
  'colored-one-core': ['colored', [], ['--cpus', '1'], 'graphs promotion threads'],
  'plain': ['plain', [], [], ''],
  'plain-one-generation': ['plain', ['TINGE_GENERATIONAL=0'], [], 'churn arrays fibers'],
  'plain-conservative': ['plain', [], ['--conservative'], 'graphs pins threads fibers full'],
  'plain-helpers-no-background': ['plain', ['TINGE_BACKGROUND=off'], ['--helpers'],
    'promotion threads full'],
  'fixed-helpers-one-core': ['fixed', [], ['--helpers', '--cpus', '1'], 'graphs threads references'],
  'fixed': ['fixed', [], [], ''],
  'fixed-one-generation': ['fixed', ['TINGE_GENERATIONAL=0'], [], 'graphs references'],
  'fixed-no-limit': ['fixed', [], ['--no-limit'], 'churn arrays references'],
  'fixed-conservative-chaos': ['fixed', [], ['--conservative', '--chaos'],
    'graphs threads fibers references'],
}

foreach name, pass : stress_passes
  test('stress-' + name, stress_test, args: ['pass', stress_programs[pass[0]], pass[2]],
    env: ['TINGE_VERIFY=1', 'WORKLOADS=' + pass[3]] + pass[1], suite: 'stress', timeout: 600)
endforeach

# name: [mode, flags]
stress_values = {
  'colored-chaos': ['colored', ['--chaos']],
  'plain': ['plain', []],
  'plain-conservative': ['plain', ['--conservative', '--helpers']],
  'fixed': ['fixed', []],
}

foreach name, pass : stress_values
  test('stress-values-' + name, stress_test, args: ['values', stress_programs[pass[0]], pass[1]],
    env: 'TINGE_VERIFY=1', suite: 'stress', timeout: 300)
endforeach
test('stress-heaps', stress_test, args: ['heaps', stress_programs['colored']],
  env: 'TINGE_VERIFY=1', suite: 'stress', timeout: 300)

test('stress-malloc', stress_test, args: ['malloc', stress_programs['plain']],
  depends: [stress_malloc, malloc_lib], suite: 'stress', timeout: 300)
test('stress-malloc-no-background', stress_test, args: ['malloc', stress_programs['plain']],
  env: 'TINGE_BACKGROUND=off', depends: [stress_malloc, malloc_lib], suite: 'stress', timeout: 300)
test('stress-ranges', stress_test, args: ['ranges', stress_programs['colored']],
  env: 'TINGE_VERIFY=1', suite: 'stress', timeout: 300)
test('stress-usage', stress_test, args: ['usage', stress_programs['colored']],
  depends: stress_programs['plain'], suite: 'stress', timeout: 120)

sabotage_args = []
foreach call : ['copy_refs', 'identity_hash', 'root_add', 'root_remove', 'compare_exchange', 'clone',
  'pin', 'unpin', 'pinned_object', 'collect_young', 'collect', 'resize', 'exchange_value',
  'range_add_records', 'range_add_mapped', 'stack_create', 'alloc_unmoving_call',
  'unmoving_address', 'weak_load_call', 'heap_destroy']
  sabotage_args += '-Wl,--wrap=tinge_' + call
endforeach
sabotaged_stress = executable('sabotaged-stress', 'sabotage.c',
  objects: stress_programs['plain'].extract_all_objects(recursive: false),
  c_args: linked_modes['plain'],
  link_with: stress_values_lib,
  link_args: sabotage_args,
  dependencies: [tingegc_static_dep, tools_common_dep])
test('stress-can-fail', stress_test, args: ['sabotage', sabotaged_stress],
  suite: 'stress', timeout: 300)
