#!/bin/sh
# clang: a large C++ program, whose pointers are tagged in their low bits.
# shellcheck source=/dev/null
. "$(dirname "$0")/common"
cat >sum.cpp <<'END'
#include <cstdio>
#include <map>
int main() {
    std::map<int, long> sums;
    for (int i = 0; i < 1000; i++) sums[i * i % 13] += i;
    for (auto [key, sum] : sums) std::printf("%d %ld\n", key, sum);
}
END
$RUN clang++ -std=c++17 -O1 -c sum.cpp
clang++ sum.o -o sum
./sum
