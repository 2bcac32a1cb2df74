project('tinge', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 0.61.0',
  default_options: ['c_std=gnu11', 'buildtype=debugoptimized', 'warning_level=2'])

cc = meson.get_compiler('c')
cpu = host_machine.cpu_family()
if host_machine.system() != 'linux' or cpu not in ['x86_64', 'aarch64']
  error('Tinge runs on Linux for x86-64 and AArch64')
endif

add_project_arguments('-D_GNU_SOURCE', '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes',
  '-Wundef', '-Wvla', '-Wwrite-strings', '-Wformat=2', language: 'c')

threads_dep = dependency('threads')
math_dep = cc.find_library('m', required: false)
public_include = include_directories('include')
internal_include = include_directories('include', 'src', 'arch' / cpu)

install_headers('include/tingegc.h', 'include/tingegc.hpp')
install_subdir('include/tingegc', install_dir: get_option('includedir'))

doc_dir = get_option('datadir') / 'doc' / 'tinge'
install_data('README.md', 'CHANGELOG.md', 'COPYING', install_dir: doc_dir)
install_subdir('docs', install_dir: doc_dir)

subdir('src')
subdir('tools')
subdir('tools/gdb')
subdir('tests')
