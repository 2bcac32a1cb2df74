#!/bin/sh
# Python's ctypes: addresses that are kept only in integers.
# shellcheck source=/dev/null
. "$(dirname "$0")/../more/common"
cat >job.py <<'END'
import ctypes, zlib
libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
records = [ctypes.memset(libc.malloc(2000), i % 251, 2000) for i in range(40000)]
print(sum(zlib.crc32(ctypes.string_at(address, 2000)) for address in records))
END
$RUN /usr/bin/python3 job.py
