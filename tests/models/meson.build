if not find_program('spin', required: false).found()
  subdir_done()
endif

check_model = find_program('check.sh')
foreach name : ['cards', 'crew', 'mark_end', 'plain_marks', 'relocate', 'safepoint', 'sticky', 'weak_read']
  test('model-' + name, check_model, args: files(name + '.pml'),
    protocol: 'tap', suite: 'models', timeout: 300)
endforeach
