;;; A little of each kind of object, and short enough to run under TINGE_TORTURE=1.

(use-modules (ice-9 threads))

(define (show result) (write result) (newline))

(define keys (map list (iota 40)))
(define squares (make-hash-table))
(define cubes (make-weak-key-hash-table))
(define lock (make-mutex))

(define (enter! key)
  (lock-mutex lock)
  (hashq-set! squares key (* (car key) (car key)))
  (hashq-set! cubes key (* (car key) (car key) (car key)))
  (unlock-mutex lock))

(define (total table) (hash-fold (lambda (key value sum) (+ value sum)) 0 table))

(define (enter-in-thread wanted?)
  (call-with-new-thread
   (lambda ()
     (for-each (lambda (key) (when (wanted? (remainder (car key) 2)) (enter! key))) keys)
     'done)))

(show (map join-thread (list (enter-in-thread (lambda (parity) (= parity 0)))
                             (enter-in-thread (lambda (parity) (= parity 1))))))
(gc)
(show (list (total squares) (total cubes)))
(show (list->vector (map (lambda (key) (hashq-ref squares key)) (list (cadr keys) (list 1)))))
