#!/bin/sh
# Asymptote: an interpreter in C++ that builds structures and solves paths, and draws without TeX.
# shellcheck source=/dev/null
. "$(dirname "$0")/../more/common"
cat >job.asy <<'END'
struct Tree { Tree left, right; }
Tree tree(int d) { if (d == 0) return null; Tree t = new Tree; t.left = tree(d - 1); t.right = tree(d - 1); return t; }
int size(Tree t) { return t == null ? 0 : 1 + size(t.left) + size(t.right); }
Tree keep = tree(15);
int total = 0, crossings = 0;
for (int i = 0; i < 20; ++i) total += size(tree(12));
for (int i = 0; i < 200; ++i) {
  guide g;
  for (int j = 0; j < 12; ++j) g = g .. (j * 10, (i * j * 7) % 50);
  crossings += intersections((path) g, (0, 25.5) -- (110, 24.5)).length;
  draw(g);
}
write(total, crossings, size(keep));
END
HOME=$T $RUN asy -tex none -f eps -noV job.asy
grep -v '^%' job.eps | cksum
