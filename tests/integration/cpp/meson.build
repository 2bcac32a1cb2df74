# A sanitized build chooses only its C compiler, whose runtime another's would not suit.
if get_option('b_sanitize') != 'none' or not add_languages('cpp', required: false, native: false)
  subdir_done()
endif

foreach name, args : linked_modes + {
    'encoded-colored': ['-DTINGE_POINTER_PREFIX=0xfff8000000000000', '-DTINGE_POINTER_TAGS=0x0a']}
  program = executable('classes-' + name, 'classes.cpp', cpp_args: args,
    dependencies: tingegc_static_dep, override_options: ['cpp_std=c++17'])
  test('classes-' + name, program, env: ['TINGE_VERIFY=1'], suite: 'cpp', timeout: 120)
endforeach

test('c++-compiles-or-refuses', find_program('compile_test.py'),
  args: [meson.project_source_root(), meson.get_compiler('cpp').cmd_array()],
  suite: 'cpp', timeout: 300)
