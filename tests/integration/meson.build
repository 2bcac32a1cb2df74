subdir('examples')
subdir('stress')
