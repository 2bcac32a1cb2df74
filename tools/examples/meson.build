list_programs = {}
foreach mode, mode_args : linked_modes
  list_programs += {mode: executable('list-' + mode, 'list.c',
    c_args: mode_args, dependencies: tingegc_dep)}
endforeach

subdir('scheme')
