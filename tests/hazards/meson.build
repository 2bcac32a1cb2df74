# Both programs choose their mode as they start.
any_mode = declare_dependency(compile_args: internal_args,
  include_directories: internal_include,
  dependencies: tingegc_static_dep)

hazards = executable('hazards_test',
  'memory_test.c', 'numa_test.c', 'process_test.c', 'program.c', 'refusal_test.c',
  link_args: '-Wl,--wrap=malloc,--wrap=tinge_numa_init',
  dependencies: [any_mode, criterion_dep, cc.find_library('dl', required: false)])

# Some cases spend their time asleep, so more run at once than there are processors.
foreach mode : linked_modes.keys()
  test('hazards-' + mode, hazards, args: '--jobs=4',
    env: {'MODE': mode, 'SHARED_LIBRARY': tingegc_lib.get_shared_lib().full_path()},
    depends: tingegc_lib.get_shared_lib(), suite: 'hazards', timeout: 600)
endforeach

test('debuggers', find_program('debuggers_test.sh'),
  args: executable('debuggee', 'debuggee.c', dependencies: any_mode),
  protocol: 'tap', suite: 'hazards', timeout: 300)

executable('scaling', 'scaling.c', dependencies: any_mode, build_by_default: false)
executable('crowd', 'crowd.c', dependencies: [core_dep, tingegc_dep], build_by_default: false)

two_nodes_lib = shared_library('two-nodes', 'two_nodes.c',
  objects: malloc_lib.extract_all_objects(recursive: false),
  dependencies: core_dep,
  link_args: ['-Wl,--wrap=tinge_numa_init_from_files', '-Wl,-z,now'])
test('preloaded-numa', find_program('preloaded_numa_test.sh'),
  args: [two_nodes_lib,
    executable('migrant', 'migrant.c', c_args: '-fno-builtin', export_dynamic: true)],
  protocol: 'tap', suite: 'hazards', timeout: 300)

test('preloaded-refusals',
  executable('refuser', 'refuser.c', c_args: '-fno-builtin', dependencies: threads_dep),
  args: malloc_lib, env: {'TINGE_LEAK_REPORTER': leak_report_exe.full_path()},
  depends: leak_report_exe, protocol: 'tap', suite: 'hazards', timeout: 600)
