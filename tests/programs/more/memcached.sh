#!/bin/sh
# memcached on a unix socket (no TCP): four worker threads under four clients.
# shellcheck source=/dev/null
. "$(dirname "$0")/common"
cat >clients.py <<'END'
import socket, time, zlib
from concurrent.futures import ThreadPoolExecutor

def connect():
    for _ in range(3000):
        link = socket.socket(socket.AF_UNIX)
        if link.connect_ex("socket") == 0:
            return link.makefile("rwb")
        link.close()
        time.sleep(0.01)
    raise TimeoutError("memcached did not start")

def ask(link, request):
    link.write(request)
    link.flush()
    return link.readline()

def client(number):
    total = 0
    for turn in range(25):
        with connect() as link:
            for i in range(turn * 20, turn * 20 + 20):
                value = b"%d," % i * (i * 7 + number)
                ask(link, b"set k%d.%d 0 0 %d\r\n%s\r\n" % (number, i, len(value), value))
                ask(link, b"get k%d.%d\r\n" % (number, i // 2))
                total = zlib.crc32(link.readline() + link.readline(), total)
    return total

print(*ThreadPoolExecutor(4).map(client, range(4)))
END
$RUN memcached -s "$T/socket" -t 4 -m 256 -u "$(id -un)" >/dev/null &
pid=$!
trap '[ -z "$pid" ] || kill -9 "$pid"; rm -rf "$T"' EXIT
python3 clients.py
kill -TERM "$pid"
wait "$pid"
pid=
