list_programs = {}
foreach mode, mode_args : linked_modes
  list_programs += {mode: executable('list-' + mode, 'list.c',
    c_args: mode_args, dependencies: tingegc_dep)}
endforeach

subdir('scheme')

# They keep their place beside docs/, so that the links between the two hold.
examples_dir = doc_dir / 'tools/examples'
install_data('list.c', install_dir: examples_dir)
install_subdir('scheme', install_dir: examples_dir, exclude_files: 'meson.build')
