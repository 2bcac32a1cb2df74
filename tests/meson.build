criterion_dep = dependency('criterion', required: get_option('tests'))
if not criterion_dep.found()
  subdir_done()
endif

subdir('unit')
subdir('integration')
