tools_common_lib = static_library('tinge-tools',
  'flags.c', 'json.c', 'progress.c', 'units.c', 'workload_flags.c',
  c_args: '-DTINGE_PROJECT_VERSION="@0@"'.format(meson.project_version()),
  include_directories: tools_include,
  dependencies: [core_dep, jansson_dep])

tools_common_dep = declare_dependency(link_with: tools_common_lib,
  include_directories: tools_include,
  dependencies: [jansson_dep, math_dep, threads_dep])
