libgc_sources = files(
  'allocate.c',
  'arithmetic.c',
  'cycles.c',
  'debug.c',
  'descriptor.c',
  'disclaim.c',
  'dumps.c',
  'finalizers.c',
  'free_lists.c',
  'gcj.c',
  'guards.c',
  'kinds.c',
  'leaks.c',
  'links.c',
  'locals.c',
  'lock.c',
  'marks.c',
  'messages.c',
  'objects.c',
  'pause.c',
  'roots.c',
  'stacks.c',
  'start.c',
  'statistics.c',
  'stops.c',
  'table.c',
  'threads.c',
  'toggles.c',
  'tunables.c',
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

libgc_body_lib = static_library('tinge-gc-body', unaided_sources, origins_sources, libgc_sources,
  c_args: origins_args,
  dependencies: libgc_core_dep,
  gnu_symbol_visibility: 'hidden',
  override_options: ['optimization=2'],
  pic: true)
libgc_dir = get_option('libdir') / 'tinge/libgc'

# It has a folder of its own, where the loader never looks unasked. Lazy binding would take the
# loader's lock in a pause. Variables are not bound here, since a program may have copied them.
libgc_lib = shared_library('gc', 'linkage.c',
  link_whole: libgc_body_lib,
  dependencies: libgc_core_dep,
  gnu_symbol_visibility: 'hidden',
  link_args: ['-Wl,--version-script=' + meson.current_source_dir() / 'libgc.map',
    '-Wl,-z,now', '-Wl,-z,nodelete', '-Wl,-Bsymbolic-functions'],
  link_depends: 'libgc.map',
  soversion: '1',
  install: true,
  install_dir: libgc_dir)

libgc_archive = static_library('gc', 'linkage.c',
  objects: [libgc_body_lib.extract_all_objects(recursive: false),
    libgc_core_lib.extract_all_objects(recursive: false)],
  c_args: [internal_args, '-DTINGE_GC_BUNDLED'],
  include_directories: internal_include,
  gnu_symbol_visibility: 'hidden',
  pic: true,
  install: true,
  install_dir: libgc_dir)

# It has the name of Boehm's. Without the run path, the loader would take the system's library.
import('pkgconfig').generate(
  name: 'Tinge\'s libgc',
  filebase: 'bdw-gc',
  description: 'A concurrent collector with the interface of Boehm\'s, whose headers it needs',
  version: '8.2.12',
  variables: ['gcdir=${prefix}' / libgc_dir, 'archive=${gcdir}/libgc.a'],
  libraries: ['-L${gcdir}', '-Wl,-rpath,${gcdir}', '-lgc'],
  libraries_private: ['-Wl,-z,now', core_deps],
  install_dir: libgc_dir / 'pkgconfig')
