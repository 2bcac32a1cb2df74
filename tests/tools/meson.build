test('bench_parts', executable('bench_parts_test', 'bench_parts_test.c',
    link_with: [bench_driver_lib, bench_base_lib],
    dependencies: [bench_dep, criterion_dep]),
  suite: 'tools', timeout: 120)

prefix = get_option('prefix')
source_root = meson.project_source_root()

# name: arguments of NAME_test.sh
shell_tests = {
  'bench': [tinge_exe.full_path()],
  'command': [tinge_exe.full_path(), meson.project_version(), source_root / 'tools/tinge/tinge.1'],
  'install': [source_root, meson.global_build_root(), prefix, prefix / get_option('bindir'),
    prefix / get_option('libdir')],
  'run': [tinge_exe.full_path(), leaky_exe.full_path()],
  'setup': [source_root / 'tools/setup'],
}

foreach name, arguments : shell_tests
  test(name, find_program(name + '_test.sh'), args: arguments,
    depends: [tinge_exe, leak_report_exe, leaky_exe, bench_runners, bench_job_parts, tingegc_lib,
      malloc_lib, libgc_lib],
    protocol: 'tap', suite: 'tools', timeout: 300)
endforeach
