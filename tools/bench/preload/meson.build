# The compiler must not fuse or remove the calls that are being measured.
preload_bench_programs = []
foreach name : ['gap', 'measure', 'pair']
  preload_bench_programs += executable(name, name + '.c', c_args: '-fno-builtin',
    dependencies: threads_dep)
endforeach

alias_target('preload-bench', preload_bench_programs, malloc_lib)
