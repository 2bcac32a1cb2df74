internal_args = ['-DTINGE_NO_MODE_CHECK', '-DTINGE_ASSERTS=@0@'.format(get_option('asserts').to_int())]
if cpu == 'x86_64'
  internal_args += '-mpopcnt'
endif

core_deps = [threads_dep, math_dep, dependency('liburcu-cds'), dependency('numa')]

core_sources = []
subdir('base')
subdir('os')
subdir('settings')
subdir('telemetry')
subdir('testing')
subdir('memory')
subdir('work')
subdir('blocks')
subdir('linked')

# Every way in links this archive, and takes only the objects that it uses.
core_lib = static_library('tinge-core', core_sources,
  c_args: internal_args,
  include_directories: internal_include,
  dependencies: core_deps,
  gnu_symbol_visibility: 'hidden',
  pic: true)

core_dep = declare_dependency(link_with: core_lib,
  compile_args: internal_args,
  include_directories: internal_include,
  dependencies: core_deps)

tingegc_lib = both_libraries('tingegc', linked_sources,
  objects: core_lib.extract_all_objects(recursive: false),
  c_args: [internal_args, '-ftls-model=initial-exec'],
  include_directories: internal_include,
  dependencies: core_deps,
  gnu_symbol_visibility: 'hidden',
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'tingegc.map',
  link_depends: 'tingegc.map',
  soversion: 1,
  install: true)

# Without it, an exception that passes through a C function leaves that function's frames open.
user_args = ['-fexceptions']

tingegc_dep = declare_dependency(link_with: tingegc_lib.get_shared_lib(),
  compile_args: user_args,
  include_directories: public_include,
  dependencies: threads_dep)
meson.override_dependency('tingegc', tingegc_dep)

import('pkgconfig').generate(tingegc_lib,
  name: 'Tinge',
  filebase: 'tingegc',
  description: 'A concurrent, compacting garbage collector',
  extra_cflags: user_args,
  libraries: threads_dep)

# For tests that reach inside, and for the benchmarks.
tingegc_static_dep = declare_dependency(link_with: tingegc_lib.get_static_lib(),
  include_directories: public_include,
  dependencies: core_deps)

subdir('unaided')
