#!/bin/sh
# Guile keeps SIZE trees of 1 MiB, and replaces one at a time until it has allocated twice as much
# again. A step makes 4 KiB of pairs, and the longest gap between two steps goes into FIGURES.
set -eu
export LC_ALL=C
T=$(mktemp -d)
trap 'rm -rf "$T"' EXIT
trap 'exit 143' HUP INT TERM
cd "$T"
cat > job.scm <<'E'
(define trees (string->number (getenv "SIZE")))
(define depth 16) ; 65,535 pairs of 16 bytes
(define step-depth 8)

(define last-step 0)
(define longest-gap 0)

(define (note-step!)
  (let* ((now (get-internal-real-time))
         (gap (- now last-step)))
    (when (> gap longest-gap) (set! longest-gap gap))
    (set! last-step now)))

(define (tree d)
  (when (= d step-depth) (note-step!))
  (if (= d 0) '() (cons (tree (- d 1)) (tree (- d 1)))))

(define (size t)
  (if (null? t) 0 (+ 1 (size (car t)) (size (cdr t)))))

(define stride (if (zero? (modulo trees 7)) 1 7))
(define forest (make-vector trees '()))

(define (plant! count)
  (do ((i 0 (+ i 1))) ((= i count))
    (vector-set! forest (modulo (* i stride) trees) (tree depth))))

(plant! trees)
(set! longest-gap 0)
(plant! (* 2 trees))
(do ((i 0 (+ i 1))) ((= i trees))
  (unless (= (size (vector-ref forest i)) (- (expt 2 depth) 1))
    (error "a tree is damaged" i)))
(with-output-to-file (getenv "FIGURES")
  (lambda ()
    (format #t "{\"longest_gap_ns\": ~a}"
            (quotient (* longest-gap 1000000000) internal-time-units-per-second))))
(display "every tree is whole\n")
E
guile --no-auto-compile -c '(use-modules (system base compile))
  (compile-file "job.scm" #:output-file "job.go")'
$RUN guile --no-auto-compile -c '(load-compiled "job.go")'
