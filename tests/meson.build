criterion_dep = dependency('criterion',
  required: get_option('tests').require(have_tools, error_message: 'the tests need the tools'))
if have_tools
  subdir('integration/api/jit')
endif
if not criterion_dep.found()
  subdir_done()
endif

subdir('unit')
subdir('integration')
subdir('mutations')
subdir('tools')
subdir('preload')
subdir('libgc')
subdir('leaks')
subdir('programs')
subdir('models')
subdir('hazards')
subdir('fuzz')
