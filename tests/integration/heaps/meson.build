is_sanitized = get_option('b_sanitize') != 'none'

foreach mode, mode_args : linked_modes
  test('heaps-' + mode,
    executable('heaps-test-' + mode,
      'callback_test.c', 'destroy_test.c', 'ending_test.c', 'entry_test.c', 'fork_test.c',
      'resting_test.c', 'several_test.c',
      c_args: [internal_args, '-UTINGE_NO_MODE_CHECK', mode_args,
        '-DIS_SANITIZED=@0@'.format(is_sanitized.to_int())],
      include_directories: internal_include,
      dependencies: [tingegc_static_dep, criterion_dep]),
    env: {'GLIBC_TUNABLES': 'glibc.malloc.tcache_count=0:glibc.pthread.stack_cache_size=0'},
    suite: 'heaps', timeout: 300)
endforeach

# A sanitizer's runtime keeps libraries loaded, and has threads and keys of its own.
if is_sanitized
  subdir_done()
endif

plugin_args = linked_modes + {
  'tagged': ['-DTINGE_POINTER_TAGS=0x03'],
  'closing': ['-DTINGE_MODE_PLAIN', '-DSTOPS_AT_UNLOAD'],
}
plugins = [
  shared_module('plugin-mixed', 'plugin.c', 'stranger.c', dependencies: tingegc_dep),
  shared_module('plugin-static', 'plugin.c', dependencies: tingegc_static_dep),
]
foreach name, args : plugin_args
  plugins += shared_module('plugin-' + name, 'plugin.c', c_args: args, dependencies: tingegc_dep)
endforeach

# The host takes the archive for its clock alone.
test('heaps-host',
  executable('heaps-host-test', 'host_test.c', dependencies: [core_dep, criterion_dep]),
  env: {'PLUGINS': meson.current_build_dir()}, depends: plugins, suite: 'heaps', timeout: 300)
