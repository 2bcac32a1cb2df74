;;; Lazy streams, which are closures all the way: the sieve of primes and Hamming's numbers.

(define (memoize thunk)
  (let ((result #f))
    (lambda ()
      (when thunk
        (set! result (thunk))
        (set! thunk #f))
      result)))

(define-macro (lazy-cons first rest) `(cons ,first (memoize (lambda () ,rest))))
(define (tail s) ((cdr s)))
(define (drop s n) (if (= n 0) s (drop (tail s) (- n 1))))
(define (take s n) (if (= n 0) '() (cons (car s) (take (tail s) (- n 1)))))
(define (from n) (lazy-cons n (from (+ n 1))))

(define (without-multiples p s)
  (if (= (remainder (car s) p) 0)
      (without-multiples p (tail s))
      (lazy-cons (car s) (without-multiples p (tail s)))))

(define (sieve s) (lazy-cons (car s) (sieve (without-multiples (car s) (tail s)))))

(define (scale k s) (lazy-cons (* k (car s)) (scale k (tail s))))

(define (merge-streams a b)
  (cond ((< (car a) (car b)) (lazy-cons (car a) (merge-streams (tail a) b)))
        ((> (car a) (car b)) (lazy-cons (car b) (merge-streams a (tail b))))
        (else (lazy-cons (car a) (merge-streams (tail a) (tail b))))))

(define hamming
  (lazy-cons 1 (merge-streams (scale 2 hamming)
                              (merge-streams (scale 3 hamming) (scale 5 hamming)))))

(write (take (drop (sieve (from 2)) 700) 8))
(newline)
(write (take (drop hamming 5000) 4))
(newline)

;; A million tail calls through closures, in constant space.
(define (count-down n k) (if (= n 0) (k 'done) (apply count-down (list (- n 1) k))))
(write (count-down 1000000 (lambda (result) result)))
(newline)
