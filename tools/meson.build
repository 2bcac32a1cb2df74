jansson_dep = dependency('jansson', version: '>= 2.11')
tools_include = include_directories('.')

# Where the programs and files that the `tinge` command uses are installed.
helper_dir = get_option('libexecdir') / 'tinge'
data_dir = get_option('datadir') / 'tinge'

subdir('common')
subdir('bench')
subdir('tinge')
subdir('stress')
