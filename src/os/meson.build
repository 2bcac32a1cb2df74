# one file a line
