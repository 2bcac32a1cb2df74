# The programs of docs/porting.md. They are built as a user's are, on the shared library.
recipes = ['call_frames', 'coroutine', 'embedded', 'growing', 'instruction_pointer', 'intern',
  'keep_alive', 'low_tags', 'nan_pointers', 'offset_doubles', 'outside', 'stack_maps', 'two_words',
  'unmoving', 'upvalues', 'weak_table']
recipes_test = find_program('recipes_test.py')

foreach mode, mode_args : linked_modes
  recipe_programs = []
  foreach recipe : recipes
    # The colored mode has no conservative stacks.
    if recipe != 'keep_alive' or mode != 'colored'
      recipe_programs += executable('@0@-@1@'.format(recipe, mode), recipe + '.c',
        c_args: mode_args, dependencies: tingegc_dep)
    endif
  endforeach
  test('recipes-' + mode, recipes_test, args: ['run', recipe_programs], suite: 'recipes',
    timeout: 120)
endforeach

test('porting-guide-matches-recipes', recipes_test,
  args: ['guide', meson.project_source_root() / 'docs/porting.md', recipes], suite: 'recipes')
