;;; Errors and escapes from deep inside allocating code. What the catcher holds must survive.

(define (key-of thunk) (catch #t thunk (lambda (key . details) key)))
(define (show result) (write result) (newline))

(show (map key-of
           (list (lambda () (car 5))
                 (lambda () (vector-ref (vector 1 2) 2))
                 (lambda () (quotient 1 0))
                 (lambda () no-such-variable)
                 (lambda () (apply (lambda (x) x) '(1 2)))
                 (lambda () (error "custom" 1 2))
                 (lambda () (open-input-file "/no/such/file"))
                 (lambda () 'no-error))))

(define (descend depth trail)
  (if (= depth 0)
      (throw 'bottom trail)
      (cons depth
            (catch 'other
              (lambda () (descend (- depth 1) (cons (make-vector 8 depth) trail)))
              (lambda (key) 'never)))))

(define (attempt round)
  (let ((held (iota 50)))
    (catch 'bottom
      (lambda () (descend (+ 20 (remainder round 50)) '()))
      (lambda (key trail) (+ (apply + held) (apply + (map (lambda (v) (vector-ref v 7)) trail)))))))

(show (do ((round 0 (+ round 1)) (total 0 (+ total (attempt round)))) ((= round 2500) total)))

(define (first-where found? items)
  (call/cc (lambda (return)
             (key-of (lambda () (for-each (lambda (x) (when (found? x) (return x))) items)))
             #f)))

(show (first-where (lambda (n) (> (* n n) 5000000)) (iota 10000)))

;; Deep recursion, with a frame at every level.
(define (build n) (if (= n 0) '() (cons n (build (- n 1)))))
(show (length (build 20000)))
