#!/bin/sh
# Crystal: its compiler, then a program whose fibers run on stacks that a callback pushes.
# shellcheck source=/dev/null
. "$(dirname "$0")/../more/common"
cat >job.cr <<'END'
require "weak_ref"

class Node
  def initialize(@left : Node?, @right : Node?)
  end

  def size : Int32
    1 + (@left.try(&.size) || 0) + (@right.try(&.size) || 0)
  end
end

def tree(depth) : Node?
  depth == 0 ? nil : Node.new(tree(depth - 1), tree(depth - 1))
end

keep = tree(19).not_nil!
results = Channel(Int32).new
50.times do |seed|
  spawn do
    own = tree(10).not_nil!
    table = {} of String => Array(Int32)
    4000.times do |i|
      table["k#{i * (seed + 1) % 503}"] = Array.new(i % 40, i)
      Fiber.yield if i % 100 == 0
    end
    results.send(own.size + table.sum { |key, list| key.size + list.size })
  end
end
puts (1..50).sum { results.receive }
weak = Array.new(5000) { WeakRef.new(tree(1).not_nil!) }
3.times { GC.collect }
puts keep.size, weak.count(&.value) < 500
END
CRYSTAL_CACHE_DIR=$T/cache $RUN crystal build --no-debug job.cr
$RUN ./job
