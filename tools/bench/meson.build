bench_dep = declare_dependency(include_directories: internal_include,
  dependencies: tools_common_dep)

# What the driver and every runner share.
bench_base_lib = static_library('tinge-bench-base', 'plan.c',
  'runner/delays.c', 'runner/footprint.c', 'runner/histogram.c',
  dependencies: bench_dep)

bench_driver_lib = static_library('tinge-bench-driver', 'model.c',
  'driver/catalog.c', 'driver/child.c', 'driver/command.c', 'driver/foreign.c', 'driver/peers.c',
  'driver/session.c', 'driver/table.c', 'driver/trial.c', 'driver/warm.c',
  link_with: bench_base_lib,
  dependencies: [bench_dep, core_dep])

runner_sources = files('runner/main.c', 'runner/mutator.c', 'workloads/cache.c',
  'workloads/churn.c', 'workloads/frag.c', 'workloads/gcbench.c', 'workloads/queue.c',
  'workloads/ring.c', 'workloads/splay.c', 'workloads/tree.c', 'workloads/trees.c')
tinge_sources = files('runner/runtime_tinge.c', 'workloads/fibers.c', 'workloads/references.c')
malloc_sources = files('runner/runtime_malloc.c', 'workloads/blocks.c', 'workloads/large.c',
  'workloads/leaking.c')

# The compiler must not fuse or remove the calls that are being measured.
malloc_args = ['-DBENCH_MALLOC', '-fno-builtin-malloc', '-fno-builtin-free']

# name: [sources, arguments, dependency]
runners = {}
foreach mode, mode_args : linked_modes
  runners += {mode: [tinge_sources, mode_args, tingegc_static_dep]}
endforeach
runners += {'malloc': [malloc_sources, malloc_args, []]}

boehm_dep = dependency('bdw-gc', version: '>= 8.0', required: get_option('peers'))
if boehm_dep.found()
  runners += {'boehm': ['runner/runtime_boehm.c', '-DBENCH_BOEHM', boehm_dep]}
endif

mimalloc_dep = cc.find_library('mimalloc', has_headers: 'mimalloc.h', required: get_option('peers'))
if mimalloc_dep.found()
  runners += {
    'mimalloc': [malloc_sources, malloc_args + '-DBENCH_MIMALLOC', mimalloc_dep],
  }
endif

bench_runners = []
foreach name, runner : runners
  bench_runners += executable('tinge-bench-' + name, runner_sources, runner[0],
    c_args: runner[1],
    link_with: bench_base_lib,
    dependencies: [runner[2], bench_dep],
    install: true,
    install_dir: helper_dir)
endforeach

# The Java and Go versions are compiled when they are asked for, by whichever toolchain is there.
foreach source : ['go/main.go', 'go/workloads.go', 'java/Bench.java', 'java/GcLog.java',
    'java/Histogram.java', 'java/Workloads.java']
  configure_file(input: source, output: '@PLAINNAME@', copy: true,
    install_dir: data_dir)
endforeach

alias_target('bench-runners', bench_runners)

subdir('jobs')
