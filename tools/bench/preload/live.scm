;; live.scm: keeps 500 MB of pairs in 480 trees, and replaces one tree at a time until it has
;; allocated twice as much again. It prints the longest gap between two of its steps while it did
;; that, in milliseconds. A step makes 4 KiB of pairs.
(define trees 480)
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

(define forest (make-vector trees '()))

(define (plant! count)
  (do ((i 0 (+ i 1))) ((= i count))
    (vector-set! forest (modulo (* i 7) trees) (tree depth))))

(plant! trees)
(set! longest-gap 0)
(plant! (* 2 trees))
(let ((gap-ms (/ (* 1000.0 longest-gap) internal-time-units-per-second)))
  (do ((i 0 (+ i 1))) ((= i trees))
    (unless (= (size (vector-ref forest i)) (- (expt 2 depth) 1))
      (error "a tree is damaged" i)))
  (display gap-ms)
  (newline))
