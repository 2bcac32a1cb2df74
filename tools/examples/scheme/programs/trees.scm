;;; Binary trees, built from the top down and from the bottom up beside long-lived data, after the
;;; benchmark of Ellis, Kovac and Boehm.

(define (make-node left right) (vector left right 0 0))

(define (bottom-up depth)
  (if (= depth 0)
      (make-node #f #f)
      (make-node (bottom-up (- depth 1)) (bottom-up (- depth 1)))))

(define (top-down! node depth)
  (when (> depth 0)
    (vector-set! node 0 (make-node #f #f))
    (vector-set! node 1 (make-node #f #f))
    (top-down! (vector-ref node 0) (- depth 1))
    (top-down! (vector-ref node 1) (- depth 1)))
  node)

(define (size node)
  (if node (+ 1 (size (vector-ref node 0)) (size (vector-ref node 1))) 0))

(define (say . items) (for-each display items) (newline))

(define long-lived (top-down! (make-node #f #f) 13))
(define squares (make-vector 20000 0))
(do ((i 0 (+ i 1))) ((= i 20000)) (vector-set! squares i (* i i)))

(do ((depth 4 (+ depth 2)) (trees 1024 (quotient trees 4))) ((> depth 12))
  (do ((i 0 (+ i 1))
       (nodes 0 (+ nodes (size (bottom-up depth)) (size (top-down! (make-node #f #f) depth)))))
      ((= i trees) (say (* 2 trees) " trees of depth " depth ": " nodes " nodes"))))

(say "long-lived tree: " (size long-lived) " nodes")
(say "last square: " (vector-ref squares 19999))
