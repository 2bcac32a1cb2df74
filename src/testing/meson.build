core_sources += files(
  'backtrace.c',
  'chaos.c',
  'hold.c',
  'untested.c',
)

reporter_path = configuration_data()
reporter_path.set_quoted('TINGE_REPORTER_PATH',
  get_option('prefix') / get_option('libexecdir') / 'tinge/tinge-leak-report')
configure_file(output: 'reporter_path.h', configuration: reporter_path)
