#!/bin/sh
# Ruby: an interpreter with its own conservative collector, threads and fibers.
# shellcheck source=/dev/null
. "$(dirname "$0")/common"
cat >job.rb <<'END'
require 'json'
puts((1..3).map do |x|
  Thread.new do
    numbers = Enumerator.new { |out| loop { out << (x = x * 16807 % 2147483647) } }
    (1..30).sum do
      rows = Array.new(200) { n = numbers.next; { 'n' => n, 'text' => 'x' * (n % 900) } }
      JSON.parse(JSON.generate(rows)).sum { |row| row['n'] % 1000 + row['text'].size }
    end
  end
end.map(&:value))
END
$RUN ruby job.rb
