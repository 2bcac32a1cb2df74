criterion_dep = dependency('criterion',
  required: get_option('tests').require(have_tools, error_message: 'the tests need the tools'))
if have_tools
  subdir('integration/api/jit')
endif
if not criterion_dep.found()
  subdir_done()
endif

# See runner/criterion/criterion.h. Other builds know the library, so that lint sees its source.
runner_lib = static_library('test-runner', 'runner/runner.c', build_by_default: false)
if get_option('b_sanitize') in ['thread', 'address,undefined']
  criterion_dep = declare_dependency(include_directories: 'runner', link_with: runner_lib)
endif

# The driver of the preload and libgc suites.
case_sources = files('cases/cases.c', 'cases/driver.c')

subdir('structure')
subdir('unit')
subdir('integration')
subdir('mutations')
subdir('tools')
subdir('report')
subdir('preload')
subdir('libgc')
subdir('leaks')
subdir('programs')
subdir('models')
subdir('hazards')
subdir('fuzz')
