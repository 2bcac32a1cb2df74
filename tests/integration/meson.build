subdir('examples')
subdir('fixed')
subdir('stress')
subdir('moving')
