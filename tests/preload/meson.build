plugin_lib = shared_library('preload-plugin', 'plugin.c', c_args: '-fno-builtin')
interposer_lib = shared_library('preload-interposer', 'interposer.c', c_args: '-fno-builtin')

preload_groups = ['advice', 'corners', 'defaults', 'habits', 'kernel_held', 'marking', 'neighbours',
  'policies', 'process', 'roots', 'signals', 'small_stacks', 'threads', 'transfers']
preload_test_sources = [case_sources, 'main.c', 'harness.c']
foreach group : preload_groups
  preload_test_sources += group + '.c'
endforeach

# The compiler must keep every allocation, though the tests lose or hide what they get.
preload_test = executable('preload_test', preload_test_sources,
  c_args: ['-fno-builtin', '-Wno-unused-result'],
  dependencies: [threads_dep, cc.find_library('anl', required: false)],
  link_args: '-Wl,-z,now',
  build_rpath: '$ORIGIN')

foreach group : preload_groups
  test('preload-' + group, preload_test, args: [malloc_lib, group + '.c'],
    depends: [plugin_lib, interposer_lib, leak_report_exe],
    env: {'TINGE_LEAK_REPORTER': leak_report_exe.full_path()},
    protocol: 'tap', suite: 'preload', timeout: 600)
endforeach

test('preload-exports', find_program('exports_test.sh'), args: malloc_lib, suite: 'preload')

if add_languages('cpp', required: false, native: false)
  waiting_plugin = shared_module('waiting-plugin', 'waiting_plugin.cpp', dependencies: threads_dep)
  foreach name, flags : {'operators': [], 'own-operators': ['-DREPLACES', '-w']}
    test('preload-' + name, find_program('env'),
      args: ['LD_PRELOAD=' + malloc_lib.full_path(),
        executable(name + '_test', 'operators_test.cpp',
          cpp_args: ['-fsized-deallocation'] + flags,
          override_options: 'cpp_std=c++17'),
        waiting_plugin],
      depends: malloc_lib, suite: 'preload')
  endforeach
endif

test('preload-parts', executable('parts_test', 'parts_test.c', '../../src/unaided/malloc/growth.c',
    link_with: static_library('unaided', unaided_sources, dependencies: core_dep),
    dependencies: [core_dep, criterion_dep]),
  suite: 'preload', timeout: 120)
