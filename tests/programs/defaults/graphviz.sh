#!/bin/sh
# Graphviz: layout, and text through Pango.
# shellcheck source=/dev/null
. "$(dirname "$0")/../more/common"
awk 'BEGIN { print "digraph {"; for (i = 1; i < 400; i++) printf "n%d -> n%d;\n", i / 3, i; print "}" }' >tree.dot
$RUN dot -Tsvg:cairo tree.dot | cksum
