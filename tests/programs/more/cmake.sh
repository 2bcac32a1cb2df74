#!/bin/sh
# CMake: C++ strings, and child processes run through libuv.
# shellcheck source=/dev/null
. "$(dirname "$0")/common"
cat >job.cmake <<'END'
foreach(i RANGE 1500)
  string(SHA1 sum "${sum}${i}")
  string(REGEX REPLACE "[a-f]+" "-" word "${sum}")
  list(APPEND words "${word}")
endforeach()
list(SORT words)
file(WRITE words "${words}")
execute_process(COMMAND cat words COMMAND cksum OUTPUT_FILE sum)
END
$RUN cmake -P job.cmake
cat sum
