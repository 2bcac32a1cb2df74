#!/bin/sh
# LuaJIT: a tracing JIT that keeps malloc's blocks in its own heap, through the FFI.
# shellcheck source=/dev/null
. "$(dirname "$0")/common"
cat >job.lua <<'END'
local ffi = require 'ffi'
ffi.cdef 'void *malloc(size_t); void free(void *);'
local x, total, kept = 1, 0, {}
for i = 1, 60000 do
  x = x * 16807 % 2147483647
  local slot, cells = x % 1000 + 1, ffi.gc(ffi.cast('int *', ffi.C.malloc(400)), ffi.C.free)
  for k = 0, 99 do cells[k] = (x + k) % 1000 end
  if kept[slot] then total = total + kept[slot][i % 100] end
  kept[slot] = cells
end
print(total)
END
$RUN luajit job.lua
