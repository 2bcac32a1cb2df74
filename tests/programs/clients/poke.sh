#!/bin/sh
# GNU poke: its compiler and virtual machine, which add and remove roots as they go.
# shellcheck source=/dev/null
. "$(dirname "$0")/../more/common"
cat >job.pk <<'END'
type Record = struct { uint<32> key; uint<8> length; uint<8>[length] text; };
var space = open ("*data*");
var at = 0#B;
var x = 1UL;
for (var i = 0; i < 1500; i++)
  {
    x = x * 16807 % 2147483647;
    var r = Record { key = x as uint<32>, length = (x % 9) as uint<8> };
    Record @ space : at = r;
    at += r'size;
  }
var sum = 0UL;
for (r in Record[1500] @ space : 0#B)
  sum = (sum * 31 + r.key + r.text'length) % 1000000007;
printf ("%u64d %v\n", sum, at);
END
HOME=$T $RUN poke -q -L job.pk
