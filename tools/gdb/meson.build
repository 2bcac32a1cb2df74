gdb_script = files('tinge-gdb.py')
gdb_dir = get_option('datadir') / 'tinge' / 'gdb'

install_data(gdb_script, install_dir: gdb_dir)
install_data('tinge_gdb/__init__.py', 'tinge_gdb/commands.py', 'tinge_gdb/frames.py',
  'tinge_gdb/heap.py', 'tinge_gdb/objects.py', 'tinge_gdb/watch.py', 'tinge_gdb/words.py',
  install_dir: gdb_dir / 'tinge_gdb')

# gdb looks for a library's script under its auto-load directory, by the library's whole path. The
# link is relative, so that a staged installation works.
auto_load_dir = get_option('datadir') / 'gdb' / 'auto-load'
up_to_datadir = '../..'
foreach part : (get_option('prefix') / get_option('libdir')).split('/')
  if part != ''
    auto_load_dir = auto_load_dir / part
    up_to_datadir = up_to_datadir / '..'
  endif
endforeach
install_symlink(import('fs').name(tingegc_lib.get_shared_lib().full_path()) + '-gdb.py',
  install_dir: auto_load_dir, pointing_to: up_to_datadir / 'tinge/gdb/tinge-gdb.py')
