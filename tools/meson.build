jansson_dep = dependency('jansson', version: '>= 2.11')
tools_include = include_directories('.')

# Where the programs that the `tinge` command runs are installed.
helper_dir = get_option('libexecdir') / 'tinge'

subdir('common')
subdir('stress')
