tools_config = []
foreach name, value : {
  'TINGE_PROJECT_VERSION': meson.project_version(),
  'TINGE_BIN_DIR': get_option('prefix') / get_option('bindir'),
  'TINGE_HELPER_DIR': get_option('prefix') / helper_dir,
  'TINGE_LIBRARY_DIR': get_option('prefix') / get_option('libdir'),
  'TINGE_DATA_DIR': get_option('prefix') / data_dir,
}
  tools_config += '-D@0@="@1@"'.format(name, value)
endforeach

tools_common_lib = static_library('tinge-tools',
  'cpus.c', 'flags.c', 'json.c', 'locate.c', 'progress.c', 'text.c', 'units.c',
  'workload_flags.c',
  c_args: tools_config,
  include_directories: tools_include,
  dependencies: [core_dep, jansson_dep])

tools_common_dep = declare_dependency(link_with: tools_common_lib,
  include_directories: tools_include,
  dependencies: [jansson_dep, math_dep, threads_dep])
