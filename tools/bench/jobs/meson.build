bench_job_parts = [executable('tinge-bench-job', 'main.c', dependencies: [bench_dep, core_dep],
  install: true, install_dir: helper_dir)]

foreach mode, program : scheme_programs
  bench_job_parts += executable('tinge-bench-scheme-' + mode,
    objects: program.extract_all_objects(recursive: false),
    dependencies: [tingegc_static_dep, math_dep],
    install: true, install_dir: helper_dir)
endforeach

# Each job is a script and its expected output. Most of them are tests too.
job_files = files('guile-live.sh', 'guile-live.txt', 'scheme.sh', 'scheme.txt')
foreach job : ['ecl', 'gawk', 'git', 'guile', 'lua', 'python', 'redis', 'sqlite', 'w3m', 'xz']
  job_files += files('../../../tests/programs/@0@.sh'.format(job),
    '../../../tests/programs/expected/@0@.txt'.format(job))
endforeach
foreach file : job_files
  configure_file(input: file, output: '@PLAINNAME@', copy: true, install_dir: data_dir)
endforeach
