#!/bin/sh
# Guile: a JIT over Boehm's collector, which stops threads with signals of its own.
# shellcheck source=/dev/null
. "$(dirname "$0")/common"
cat >job.scm <<'END'
(use-modules (ice-9 threads) (ice-9 regex))
(define (work seed)
  (let loop ((i 0) (x seed) (total 0))
    (if (= i 300)
        total
        (let ((digits (number->string (expt x 40))))
          (make-vector 5000 digits)
          (loop (+ i 1) (modulo (* x 16807) 2147483647)
                (+ total (length (list-matches "7[0-4]" digits))))))))
(display (map join-thread (map (lambda (seed) (call-with-new-thread (lambda () (work seed)))) '(2 3))))
(newline)
END
$RUN guile --no-auto-compile job.scm
