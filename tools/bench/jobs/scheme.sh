#!/bin/sh
# An interpreter that hardly allocates: the Scheme example plays Life on two vectors. It makes one
# small environment for each cell, beside some twenty-five calls of primitives. RUN is the interpreter.
set -eu
$RUN /dev/stdin <<'E'
(define side 64)
(define cells (* side side))
(define board (make-vector cells 0))
(define spare (make-vector cells 0))
(define neighbours 0)

(define (scatter! i x)
  (when (< i (- cells side))
    (vector-set! board i (if (< (modulo x 100) 35) 1 0))
    (scatter! (+ i 1) (modulo (* x 16807) 2147483647))))

(define (play! i)
  (when (< i (- cells side 1))
    (set! neighbours
          (+ (vector-ref board (- (- i side) 1)) (vector-ref board (- i side))
             (vector-ref board (+ (- i side) 1)) (vector-ref board (- i 1))
             (vector-ref board (+ i 1)) (vector-ref board (- (+ i side) 1))
             (vector-ref board (+ i side)) (vector-ref board (+ (+ i side) 1))))
    (vector-set! spare i (if (= neighbours 3) 1 (if (= neighbours 2) (vector-ref board i) 0)))
    (play! (+ i 1))))

(scatter! side 1)
(do ((turn 0 (+ turn 1))) ((= turn 400))
  (play! (+ side 1))
  (let ((old board))
    (set! board spare)
    (set! spare old)))
(do ((i 0 (+ i 1)) (sum 0 (+ sum (* i (vector-ref board i))))) ((= i cells) (display sum)))
(newline)
E
