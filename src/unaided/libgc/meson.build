libgc_sources = files(
  'allocate.c',
  'cycles.c',
  'debug.c',
  'descriptor.c',
  'finalizers.c',
  'kinds.c',
  'links.c',
  'locals.c',
  'lock.c',
  'messages.c',
  'objects.c',
  'pause.c',
  'roots.c',
  'stacks.c',
  'start.c',
  'statistics.c',
  'table.c',
  'threads.c',
  'tunables.c',
  'unsupported.c',
)

libgc_args = ['-fexceptions', '-fno-plt', '-fno-semantic-interposition', '-DTINGE_ONE_HEAP']

# One initial-exec variable would make dlopen need static TLS, so the core is compiled again.
libgc_tls_args = cc.get_supported_arguments('-mtls-dialect=gnu2')
if cpu == 'aarch64' or libgc_tls_args.length() > 0
  libgc_args += [libgc_tls_args, '-DTINGE_TLS_DESCRIPTORS']
endif
libgc_core_lib = static_library('tinge-gc-core', core_sources,
  c_args: [internal_args, libgc_args],
  include_directories: internal_include,
  dependencies: core_deps,
  gnu_symbol_visibility: 'hidden',
  pic: true)
libgc_core_dep = declare_dependency(link_with: libgc_core_lib,
  compile_args: [internal_args, libgc_args],
  include_directories: internal_include,
  dependencies: core_deps)

# It has a folder of its own, where the loader never looks unasked. Lazy binding would take the
# loader's lock in a pause. Variables are not bound here, since a program may have copied them.
libgc_lib = shared_library('gc', unaided_sources, libgc_sources,
  dependencies: libgc_core_dep,
  gnu_symbol_visibility: 'hidden',
  link_args: ['-Wl,--version-script=' + meson.current_source_dir() / 'libgc.map',
    '-Wl,-z,now', '-Wl,-z,nodelete', '-Wl,-Bsymbolic-functions'],
  link_depends: 'libgc.map',
  override_options: ['optimization=2'],
  soversion: '1',
  install: true,
  install_dir: get_option('libdir') / 'tinge/libgc')
