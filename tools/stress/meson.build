stress_sources = files('commons.c', 'crew.c', 'fibers.c', 'fork.c', 'full.c', 'graph.c',
  'graph_edits.c', 'graph_roots.c', 'helpers.c', 'main.c', 'mixes.c', 'model.c',
  'preloaded.c', 'references.c', 'report.c', 'run.c', 'shape.c', 'supervise.c', 'threads.c',
  'walker.c', 'workloads.c')

# The way from these programs to the preloaded library, in the build tree and once installed.
installed_library_dir = get_option('libdir')
if not installed_library_dir.startswith('/')
  foreach level : helper_dir.split('/')
    installed_library_dir = '..' / installed_library_dir
  endforeach
endif
stress_args = ['-DBUILT_LIBRARY_DIR="../../src/unaided/malloc"',
  '-DINSTALLED_LIBRARY_DIR="@0@"'.format(installed_library_dir)]

stress_include = include_directories('.')
subdir('values')

stress_programs = {}
foreach mode, mode_args : linked_modes
  stress_programs += {mode: executable('tinge-stress-' + mode, stress_sources,
    c_args: [stress_args, mode_args],
    link_with: stress_values_lib,
    dependencies: [tingegc_static_dep, tools_common_dep],
    install: true,
    install_dir: helper_dir)}
endforeach

stress_malloc = executable('tinge-stress-malloc', 'malloc.c', 'run.c',
  c_args: '-fno-builtin',
  dependencies: threads_dep,
  install: true,
  install_dir: helper_dir)
