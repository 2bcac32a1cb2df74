# Where blocks were allocated, and reports of those that leaked.
origins_sources = files(
  'census.c',
  'frame_rule.c',
  'helper.c',
  'labels.c',
  'sites.c',
  'stacks.c',
  'verdicts.c',
)

leak_reporter_path = get_option('prefix') / get_option('libexecdir') / 'tinge/tinge-leak-report'
origins_args = ['-DTINGE_LEAK_REPORTER_PATH="@0@"'.format(leak_reporter_path)]
