if cc.get_id() != 'clang' or not get_option('b_sanitize').contains('address')
  subdir_done()
endif

# name: the sources under src/ that are instrumented for it
fuzzers = {
  'cgroup': ['os/cgroup.c', 'os/lines.c', 'base/parse.c'],
  'mappings': ['os/mappings.c'],
  'settings': ['settings/settings.c', 'base/parse.c'],
}

foreach name, parsers : fuzzers
  sources = [name + '_fuzz.c', 'files.c']
  foreach parser : parsers
    sources += '../../src' / parser
  endforeach
  executable(name + '_fuzz', sources,
    c_args: '-fsanitize=fuzzer-no-link',
    link_args: ['-fsanitize=fuzzer', '-Wl,--wrap=tinge_sys_call'],
    dependencies: core_dep)
endforeach

executable('suppressions_fuzz', 'suppressions_fuzz.c', '../../tools/leaks/suppressions.c',
  c_args: '-fsanitize=fuzzer-no-link',
  link_args: '-fsanitize=fuzzer',
  dependencies: [tools_common_dep, core_dep])
