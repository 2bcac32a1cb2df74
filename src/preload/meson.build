malloc_sources = files(
  'address_space.c',
  'allocator.c',
  'collector.c',
  'deep_binding.c',
  'fortified.c',
  'kernel_held.c',
  'leak_watch.c',
  'leaks/census.c',
  'leaks/frame_rule.c',
  'leaks/reporter.c',
  'leaks/sites.c',
  'leaks/stacks.c',
  'leaks/watcher.c',
  'leaks/way_out.c',
  'malloc.c',
  'misuse.c',
  'next.c',
  'operators.c',
  'policy.c',
  'process.c',
  'program_roots.c',
  'sleeps.c',
  'transfers.c',
)

leak_reporter_path = get_option('prefix') / get_option('libexecdir') / 'tinge/tinge-leak-report'

# Exceptions and cancellation unwind through these files. Lazy binding would take the loader's lock
# in a pause. dlopen's wrapper needs its tail call.
malloc_lib = shared_library('tingegc-malloc', unaided_sources, malloc_sources,
  c_args: ['-fexceptions', '-fno-plt', '-fno-builtin-malloc', '-fno-builtin-calloc',
    '-U_FILE_OFFSET_BITS', '-DTINGE_LEAK_REPORTER_PATH="@0@"'.format(leak_reporter_path)],
  dependencies: core_dep,
  gnu_symbol_visibility: 'hidden',
  link_args: ['-Wl,--version-script=' + meson.current_source_dir() / 'malloc.map',
    '-Wl,-z,now', '-Wl,-z,nodelete'],
  link_depends: 'malloc.map',
  override_options: ['optimization=2'],
  install: true)
