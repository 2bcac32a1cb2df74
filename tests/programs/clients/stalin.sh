#!/bin/sh
# Stalin: a whole-program Scheme compiler, then the program that it made.
# shellcheck source=/dev/null
. "$(dirname "$0")/../more/common"
cat >job.sc <<'END'
(define (tree d) (if (= d 0) '() (cons (tree (- d 1)) (tree (- d 1)))))
(define (size t) (if (null? t) 0 (+ 1 (size (car t)) (size (cdr t)))))
(define keep (tree 18))
(define recent (make-vector 16 '()))
(do ((i 0 (+ i 1))) ((= i 400)) (vector-set! recent (modulo i 16) (tree (+ 8 (modulo i 7)))))
(display (map size (cons keep (vector->list recent))))
(newline)
END
$RUN stalin -On -copt -w job.sc >notes
$RUN ./job
