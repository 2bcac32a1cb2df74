foreach name : ['mmu', 'recorder']
  test(name, executable(name + '_test', name + '_test.c',
      link_with: report_lib,
      dependencies: [tools_common_dep, core_dep, criterion_dep]),
    suite: 'report', timeout: 120)
endforeach

trace_subjects = [
  executable('subject-malloc', 'subject.c', c_args: ['-DUNLINKED', '-fno-builtin']),
  executable('subject-libgc', 'subject.c', c_args: '-DON_LIBGC', link_with: libgc_lib),
]
foreach mode, mode_args : linked_modes
  trace_subjects += executable('subject-' + mode, 'subject.c', c_args: mode_args,
    dependencies: tingegc_dep)
endforeach

test('trace', find_program('trace_test.sh'),
  args: [tinge_exe.full_path(), meson.current_build_dir(), tingegc_lib.get_shared_lib().full_path(),
    malloc_lib.full_path(), libgc_lib.full_path()],
  depends: [tinge_exe, trace_subjects, malloc_lib, bench_runners],
  protocol: 'tap', suite: 'report', timeout: 300)

test('report', find_program('report_test.sh'), args: tinge_exe.full_path(), depends: tinge_exe,
  protocol: 'tap', suite: 'report', timeout: 300)

test('publish', find_program('publish_test.sh'),
  args: [meson.project_source_root() / 'tools/bench/publish', tinge_exe.full_path()],
  depends: tinge_exe,
  protocol: 'tap', suite: 'report', timeout: 300)
