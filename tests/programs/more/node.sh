#!/bin/sh
# Node.js: V8's JIT and helper threads, buffers, a thread pool and a worker.
# shellcheck source=/dev/null
. "$(dirname "$0")/common"
cat >job.js <<'END'
const { Worker, isMainThread, parentPort } = require('worker_threads');
const zlib = require('zlib'), crypto = require('crypto'), { promisify } = require('util');
async function work(x) {
  const hash = crypto.createHash('sha256');
  for (let round = 0; round < 25; round++) {
    const rows = Array.from({ length: 3000 }, () => ({ n: (x = (x * 16807) % 2147483647) }));
    rows.sort((a, b) => a.n - b.n);
    hash.update(await promisify(zlib.gunzip)(await promisify(zlib.gzip)(JSON.stringify(rows))));
  }
  return hash.digest('hex');
}
if (isMainThread) {
  const other = new Promise((done) => new Worker(__filename).on('message', done));
  Promise.all([work(1), other]).then((sums) => console.log(sums.join('\n')));
} else {
  work(2).then((sum) => parentPort.postMessage(sum));
}
END
$RUN node job.js
