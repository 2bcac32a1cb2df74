suppressions_lib = static_library('tinge-suppressions', 'suppressions.c',
  dependencies: [tools_common_dep, core_dep])

leak_report_exe = executable('tinge-leak-report', 'group.c', 'main.c', 'print.c', 'stack.c',
  'symbols.c',
  link_with: suppressions_lib,
  dependencies: [tools_common_dep, core_dep, libdw_dep],
  install: true,
  install_dir: helper_dir)
