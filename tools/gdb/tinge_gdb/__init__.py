"""The gdb script of Tinge, which docs/gdb.md describes. It never calls into the program."""
