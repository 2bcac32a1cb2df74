run_job = find_program('run-job')

# job: [its program, the allocation between forced cycles, the settings of each run]
# Every job runs under `either`, and the two policies that delay reuse on one each.
malloc_jobs = {
  'gawk': ['gawk', '6M', [[], ['TINGE_RECLAIM=both']]],
  'git': ['git', '16M', [[]]],
  'lua': ['lua5.4', '6M', [[], ['TINGE_RECLAIM=unreachable']]],
  'python': ['/usr/bin/python3', '4M', [['TINGE_VERIFY=1']]],
  'redis': ['redis-server', '3M', [['TINGE_VERIFY=1']]],
  'sqlite': ['sqlite3', '16M', [['TINGE_WRITE_TRACKING=off']]],
  'xz': ['xz', '2K', [[]]],
}

foreach job, plan : malloc_jobs
  if find_program(plan[0], required: get_option('tests')).found()
    foreach settings : plan[2]
      test(' '.join([job] + settings), run_job,
        args: [malloc_lib, job, 'TINGE_RECLAIM=either', 'TINGE_COLLECT_EVERY=' + plan[1]] + settings,
        suite: 'programs', timeout: 300)
    endforeach
  endif
endforeach

# The rest of the survey takes minutes, and is run by hand.
test('survey', find_program('survey'), args: [malloc_lib, 'jq', 'perl'],
  protocol: 'tap', suite: 'programs', timeout: 600)

test('survey-defaults', find_program('survey-defaults'), args: [malloc_lib, 'ctypes', 'rsvg'],
  protocol: 'tap', suite: 'programs', timeout: 600)

# Boehm's clients, on the stand-in for libgc. The other ways and clients are run by hand.
foreach name, jobs : {'w3m': ['w3m'], 'ecl': ['ecl'], 'guile': ['guile'],
    'small clients': ['goo', 'mmv', 'poke']}
  test(name, find_program('survey-clients'), args: ['--way', 'forced', tinge_exe] + jobs,
    depends: libgc_lib, protocol: 'tap', suite: 'programs', timeout: 1800)
endforeach
