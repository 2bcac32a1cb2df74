report_lib = static_library('tinge-report',
  'axis.c', 'bench_page.c', 'chart.c', 'command.c', 'figures.c', 'html.c', 'input.c', 'mmu.c',
  'stats_page.c', 'style.c', 'sweep_page.c', 'timeline.c', 'timeline_charts.c', 'trace_page.c',
  'utilisation_page.c',
  link_with: bench_driver_lib,
  dependencies: tools_common_dep,
  include_directories: internal_include)
