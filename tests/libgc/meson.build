boehm_headers_dep = dependency('bdw-gc', version: '>= 8.2', required: get_option('tests'))
if not boehm_headers_dep.found()
  subdir_done()
endif

libgc_plugin = shared_module('libgc-plugin', 'plugin.c')

libgc_topics = ['allocation', 'collecting', 'debugging', 'finalizer_order', 'finalizers', 'fork',
  'free_lists', 'hooks', 'interior', 'kinds', 'links', 'pushing', 'race_lists', 'race_moves',
  'race_revivals', 'race_visits', 'resizing', 'roots', 'settings', 'stacks', 'threads', 'typed']
libgc_test_sources = ['driver.c', 'harness.c', 'race.c']
foreach topic : libgc_topics
  libgc_test_sources += topic + '.c'
endforeach

libgc_test = executable('libgc_test', libgc_test_sources,
  c_args: ['-Wno-deprecated-declarations', '-DPLUGIN="@0@"'.format(libgc_plugin.full_path())],
  dependencies: [boehm_headers_dep, threads_dep, cc.find_library('dl', required: false)])

foreach way : ['boehm']
  test('libgc-' + way, libgc_test, args: [way, tinge_exe], depends: libgc_plugin,
    protocol: 'tap', suite: 'libgc', timeout: 900)
endforeach
