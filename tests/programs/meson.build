run_job = find_program('run-job')

# job: [its program, the allocation between forced cycles, the settings of each run]
# Every job runs under the default policy, and every other policy and path on some of them.
malloc_jobs = {
  'gawk': ['gawk', '6M', [[], ['TINGE_RECLAIM=both']]],
  'git': ['git', '16M', [[], ['TINGE_RECLAIM=unreachable']]],
  'lua': ['lua5.4', '6M', [[], ['TINGE_RECLAIM=unreachable']]],
  'python': ['/usr/bin/python3', '4M', [['TINGE_VERIFY=1'], ['TINGE_WRITE_TRACKING=off']]],
  'redis': ['redis-server', '3M', [['TINGE_VERIFY=1'], ['TINGE_RECLAIM=both']]],
  'sqlite': ['sqlite3', '16M', [[], ['TINGE_RECLAIM=freed']]],
  'xz': ['xz', '1M', [[]]],
}

foreach job, plan : malloc_jobs
  if find_program(plan[0], required: get_option('tests')).found()
    foreach settings : plan[2]
      test(' '.join([job] + settings), run_job,
        args: [malloc_lib, job, 'TINGE_COLLECT_EVERY=' + plan[1]] + settings,
        suite: 'programs', timeout: 300)
    endforeach
  endif
endforeach
