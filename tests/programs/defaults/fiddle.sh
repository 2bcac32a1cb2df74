#!/bin/sh
# Ruby's Fiddle: addresses that are kept only in tagged integers.
# shellcheck source=/dev/null
. "$(dirname "$0")/../more/common"
cat >job.rb <<'END'
require 'fiddle'
require 'zlib'
records = Array.new(40_000) do |i|
  Fiddle.malloc(2000).tap { |address| Fiddle::Pointer.new(address)[0, 2000] = (i % 251).chr * 2000 }
end
puts(records.sum { |address| Zlib.crc32(Fiddle::Pointer.new(address)[0, 2000]) })
END
$RUN ruby job.rb
