# The NaN's spare bits are 47 to 50.
stress_encodings = {
  'none': [],
  'one_tag': ['-DTINGE_POINTER_TAGS=0x02'],
  'tags': ['-DTINGE_POINTER_TAGS=0x4a'],
  'nan': ['-DTINGE_POINTER_PREFIX=0xfff8000000000000', '-DTINGE_POINTER_SPARE=0x0007800000000000'],
  'offset': ['-DTINGE_POINTER_PREFIX=0'],
}

stress_dialects = []
foreach mode, mode_args : linked_modes
  foreach encoding, encoding_args : stress_encodings
    stress_dialects += static_library(mode + '-' + encoding, 'barriers.c',
      c_args: ['-DTINGE_NO_MODE_CHECK', '-DDIALECT=' + mode + '_' + encoding, mode_args, encoding_args],
      include_directories: [public_include, stress_include]).extract_all_objects(recursive: false)
  endforeach
endforeach

stress_values_lib = static_library('stress-values', 'audit.c', 'board.c', 'cells.c', 'dialect.c',
  'form.c', 'heaps.c', 'machine.c', 'steps.c', 'values.c',
  objects: stress_dialects,
  c_args: '-DTINGE_NO_MODE_CHECK',
  include_directories: [public_include, stress_include])
