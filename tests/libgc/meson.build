boehm_headers_dep = dependency('bdw-gc', version: '>= 8.2', required: get_option('tests'))
if not boehm_headers_dep.found()
  subdir_done()
endif

libgc_test_deps = [boehm_headers_dep, threads_dep, cc.find_library('dl', required: false)]
libgc_plugin = shared_module('libgc-plugin', 'plugin.c')

libgc_leaky_plugins = []
foreach name, bytes : {'first': '100', 'later': '200'}
  libgc_leaky_plugins += shared_module('leaky-' + name, 'leaky_plugin.c',
    c_args: ['-DLOSER=lose_' + name, '-DLOST_BYTES=' + bytes])
endforeach

libgc_topics = ['allocation', 'collecting', 'debugging', 'disclaim', 'finalizer_order',
  'finalizers', 'fork', 'free_lists', 'gcj', 'hardship', 'hooks', 'inspecting', 'interior', 'kinds',
  'leaks', 'links', 'locals', 'overwrites', 'pushing', 'race_callbacks', 'race_forks', 'race_lists',
  'race_moves', 'race_revivals', 'race_visits', 'resizing', 'roots', 'settings', 'stacks', 'stops',
  'threads', 'toggles', 'typed']
libgc_test_sources = [case_sources, 'main.c', 'harness.c', 'race.c']
foreach topic : libgc_topics
  libgc_test_sources += topic + '.c'
endforeach

libgc_test = executable('libgc_test', libgc_test_sources,
  c_args: ['-Wno-deprecated-declarations', '-DPLUGIN="@0@"'.format(libgc_plugin.full_path()),
    '-DLEAKY_PLUGIN="@0@/libleaky-"'.format(meson.current_build_dir())],
  dependencies: libgc_test_deps)

foreach way : ['boehm', 'tracked', 'paused']
  test('libgc-' + way, libgc_test, args: [way, tinge_exe],
    depends: [libgc_plugin, libgc_leaky_plugins, libgc_lib, leak_report_exe],
    protocol: 'tap', suite: 'libgc', timeout: 900)
endforeach

if '-DTINGE_TLS_DESCRIPTORS' in libgc_args
  test('libgc-dlopen', executable('libgc_loader', 'loader.c',
      dependencies: [threads_dep, cc.find_library('dl', required: false)]),
    args: [shared_module('libgc-filler', 'filler.c'), libgc_lib], suite: 'libgc')
endif

libgc_client = executable('libgc_client', 'client.c', dependencies: libgc_test_deps)

test('libgc-library', find_program('library_test.sh'),
  args: [tinge_exe.full_path(), libgc_lib.full_path(), libgc_test.full_path(),
    libgc_client.full_path(), meson.global_build_root(),
    get_option('prefix') / get_option('bindir'), get_option('prefix') / get_option('libdir')],
  depends: [tinge_exe, libgc_lib, libgc_archive, leak_report_exe, malloc_lib, libgc_test, libgc_client],
  protocol: 'tap', suite: 'libgc', timeout: 300)

test('libgc-guide', find_program('guide_test.sh'),
  args: [meson.project_source_root() / 'docs/from-boehm.md', tinge_exe.full_path(),
    meson.global_build_root()],
  depends: [tinge_exe, libgc_lib, tingegc_lib], protocol: 'tap', suite: 'libgc', timeout: 300)
