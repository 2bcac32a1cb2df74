# Criterion programs that step a real heap through its cycles. Each is built in both modes.
# name: [sources, the values of TINGE_GENERATIONAL to run it with]
moving_programs = {
  'moving': [['barrier', 'flip', 'heap', 'hole', 'lending', 'mark', 'pin', 'relocate', 'remap', 'safepoint', 'verify'], ['1', '0']],
  'generations': [['ageing', 'birth', 'card', 'idle', 'rule'], ['1']],
  'zeroing': [['zeroing'], ['1', '0']],
}

foreach mode, mode_args : {'colored': [], 'plain': ['-DTINGE_MODE_PLAIN']}
  foreach name, program : moving_programs
    sources = ['fixture.c']
    foreach source : program[0]
      sources += source + '_test.c'
    endforeach
    exe = executable(name + '-' + mode, sources,
      c_args: internal_args + mode_args,
      link_args: name == 'zeroing' ? '-Wl,--wrap=memset' : [],
      include_directories: [internal_include, include_directories('../../unit')],
      dependencies: [tingegc_static_dep, criterion_dep])
    foreach generational : program[1]
      test(name + '-' + mode + (generational == '1' ? '' : '-one-generation'), exe,
        env: ['TINGE_GENERATIONAL=' + generational], suite: 'moving', timeout: 600)
    endforeach
  endforeach
endforeach
