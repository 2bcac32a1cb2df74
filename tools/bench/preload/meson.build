# The compiler must not fuse or remove the calls that are being measured.
preload_bench_programs = []
foreach name : ['gap', 'measure', 'pair']
  preload_bench_programs += executable(name, name + '.c', c_args: '-fno-builtin',
    dependencies: threads_dep)
endforeach

preload_bench_programs += shared_module('pauses', 'pauses.c',
  dependencies: cc.find_library('dl', required: false))

alias_target('preload-bench', preload_bench_programs, malloc_lib, libgc_lib)
