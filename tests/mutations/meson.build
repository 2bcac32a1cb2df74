# Planting the bugs takes minutes, so this only checks that each still fits the source.
test('mutations-apply', find_program('plant.py'), args: ['--check'], protocol: 'tap',
  suite: 'mutations')
