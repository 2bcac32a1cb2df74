jansson_dep = dependency('jansson', version: '>= 2.11',
  required: get_option('tools').disable_auto_if(meson.is_subproject()))
libdw_dep = dependency('libdw', required: get_option('tools').disable_auto_if(meson.is_subproject()))
have_tools = jansson_dep.found() and libdw_dep.found()
if not have_tools
  subdir_done()
endif

tools_include = include_directories('.')

# Where the programs and files that the `tinge` command uses are installed.
helper_dir = get_option('libexecdir') / 'tinge'
data_dir = get_option('datadir') / 'tinge'

# The compiler arguments that choose each mode.
linked_modes = {'colored': [], 'plain': ['-DTINGE_MODE_PLAIN'], 'fixed': ['-DTINGE_MODE_FIXED']}

leaky_exe = executable('leaky', 'examples/leaky.c')
subdir('examples')

subdir('common')
subdir('bench')
subdir('leaks')
subdir('report')
subdir('tinge')
subdir('stress')
