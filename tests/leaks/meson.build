# Whatever the build's own options: optimised and without frame pointers, as distributions build,
# and then the opposite.
as_shipped = {
  'c_args': ['-g', '-fomit-frame-pointer'],
  'override_options': ['optimization=2', 'b_lto=false'],
}
leak_subjects = [
  executable('subject', 'subject.c', dependencies: threads_dep, kwargs: as_shipped),
  executable('subject-plain', 'subject.c', dependencies: threads_dep, c_args: '-g',
    override_options: ['optimization=0', 'b_lto=false']),
]
if add_languages('cpp', required: false, native: false)
  leak_subjects += executable('widget', 'widget.cpp', cpp_args: '-g')
endif
foreach bytes : ['2000', '9000']
  leak_subjects += shared_module('plugin-' + bytes, 'plugin.c',
    c_args: ['-g', '-fomit-frame-pointer', '-DLOST_BYTES=' + bytes])
endforeach

test('leaks', find_program('leaks_test.sh'),
  args: [tinge_exe.full_path(), meson.current_build_dir()],
  depends: [tinge_exe, leak_report_exe, malloc_lib, leak_subjects],
  protocol: 'tap', suite: 'leaks', timeout: 300)

sanitized = executable('sanitized', 'sanitized.c', dependencies: threads_dep, export_dynamic: true,
  c_args: ['-g', '-fno-builtin'], override_options: ['optimization=2', 'b_lto=false'])
test('leaks-sanitizer', find_program('sanitizer_test.sh'),
  args: [tinge_exe.full_path(), meson.current_build_dir()],
  depends: [tinge_exe, leak_report_exe, malloc_lib, leak_subjects, sanitized],
  protocol: 'tap', suite: 'leaks', timeout: 300)

hider = executable('hider', 'hider.c', kwargs: as_shipped)
test('collect-only', find_program('collect_only_test.sh'),
  args: [tinge_exe.full_path(), malloc_lib.full_path(), hider.full_path()],
  depends: [tinge_exe, leak_report_exe, malloc_lib, hider],
  env: {'TINGE_LEAK_REPORTER': leak_report_exe.full_path()},
  protocol: 'tap', suite: 'leaks', timeout: 300)
