# A sanitizer's shadow memory would make a core of terabytes.
if get_option('b_sanitize') != 'none' or meson.is_cross_build()
  subdir_done()
endif

gdb_test = find_program('gdb_test.py')

# Without an encoding, on a stripped copy of the shared library. With one, on the static library.
foreach mode, mode_args : linked_modes
  foreach encoding, how : {
      'default': [[], tingegc_dep],
      'encoded': [['-DTINGE_POINTER_PREFIX=0xfff8000000000000', '-DTINGE_POINTER_TAGS=0x0a'],
                  tingegc_static_dep]}
    name = 'gdb-@0@-@1@'.format(encoding, mode)
    subject = executable(name, 'subject.c', c_args: [mode_args, how[0], '-g'], dependencies: how[1],
      override_options: ['optimization=0'])
    test(name, gdb_test, args: [gdb_script, subject, tingegc_lib.get_shared_lib(), mode, encoding],
      suite: 'gdb', timeout: 300)
  endforeach
endforeach

if add_languages('cpp', required: false, native: false)
  subject = executable('gdb-classes', 'classes.cpp', cpp_args: '-g', dependencies: tingegc_dep,
    override_options: ['optimization=0', 'cpp_std=c++17'])
  test('gdb-classes', gdb_test,
    args: [gdb_script, subject, tingegc_lib.get_shared_lib(), 'colored', 'c++'],
    suite: 'gdb', timeout: 300)
endif
