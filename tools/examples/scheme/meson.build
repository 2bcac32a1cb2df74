scheme_sources = files('compile.c', 'data.c', 'errors.c', 'eval.c', 'main.c', 'numbers.c',
  'numerals.c', 'ports.c', 'print.c', 'read.c', 'strings.c', 'tables.c', 'threads.c', 'value.c')
scheme_prelude = custom_target('scheme-prelude', input: 'prelude.scm', output: 'prelude.c',
  command: [find_program('embed.sh'), '@INPUT@'], capture: true)

scheme_programs = {}
foreach mode, mode_args : linked_modes
  scheme_programs += {mode: executable('scheme-' + mode, scheme_sources, scheme_prelude,
    c_args: mode_args, dependencies: [tingegc_dep, math_dep])}
endforeach
