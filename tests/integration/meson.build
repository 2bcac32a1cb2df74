subdir('examples')
subdir('stress')
subdir('moving')
