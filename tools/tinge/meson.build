tinge_exe = executable('tinge',
  'doctor.c', 'leak_flags.c', 'main.c', 'output_path.c', 'preload.c', 'probes.c', 'program.c',
  'run.c', 'stress.c',
  c_args: tools_config,
  link_with: [bench_driver_lib, report_lib, suppressions_lib],
  dependencies: [tools_common_dep, core_dep],
  install: true)

# Tells the command to look for its helpers in the build tree: see common/locate.c.
configure_file(output: 'in-build-tree', configuration: {})

install_man('tinge.1')
