#!/bin/sh
# Nix's evaluator, in C++: lazy thunks, attribute sets and strings. It needs no store.
# shellcheck source=/dev/null
. "$(dirname "$0")/../more/common"
cat >job.nix <<'END'
with builtins;
let
  tree = d: if d == 0 then null else { l = tree (d - 1); r = tree (d - 1); };
  size = t: if t == null then 0 else 1 + size t.l + size t.r;
  keep = tree 16;
  table = n: listToAttrs (genList (i: { name = "k${toString (i * n)}"; value = [ i n ]; }) 4000);
  digest = sum: n: hashString "sha256" (sum + toJSON (table n));
in [ (size keep) (foldl' digest "" (genList (n: n + 1) 30)) (size keep) ]
END
# Nix asks for a first heap of 384 MiB unless it is told otherwise.
HOME=$T NIX_STATE_DIR=$T/state NIX_CONF_DIR=$T GC_INITIAL_HEAP_SIZE=4M \
    $RUN nix-instantiate --store dummy:// --readonly-mode --eval --strict job.nix
