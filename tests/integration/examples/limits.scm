;;; What Guile would do differently, or only by chance. Each line must print #t.

(define (key-of thunk) (catch #t thunk (lambda (key . details) key)))
(define (check result) (write result) (newline))

;; A full heap is an error like any other, and the heap works afterwards.
(define (hoard items) (hoard (cons (make-vector 1000 0) items)))
(check (eq? (key-of (lambda () (hoard '()))) 'out-of-memory))
(check (eq? (key-of (lambda () (make-vector 1000000000000 0))) 'out-of-memory))
(check (= (length (iota 50000)) 50000))

;; A value that refers to its own key does not keep the entry, and a live key keeps a chain.
(define weak (make-weak-key-hash-table))
(define anchor (list 'anchor))
(do ((i 0 (+ i 1)) (key anchor (hashq-set! weak key (list i)))) ((= i 100)))
(do ((i 0 (+ i 1))) ((= i 1000)) (let ((key (list i))) (hashq-set! weak key (vector key))))
(gc)
(check (= (length (hash-table->alist weak)) 100))
(set! anchor #f)
(gc)
(check (null? (hash-table->alist weak)))

;; Finalizing a port flushes it.
(display "unflushed" (open-output-file "limits.tmp"))
(gc)
(check (equal? (read-line (open-input-file "limits.tmp")) "unflushed"))

(define (endless) (+ 1 (endless)))
(check (and (memq (key-of endless) '(stack-overflow out-of-memory)) #t))
(check (eq? (key-of (lambda () (* 281474976710655 2))) 'numerical-overflow))
(check (eq? (key-of (lambda () (- -281474976710656))) 'numerical-overflow))
(check (eq? (key-of (lambda () (/ 1.0 0))) 'numerical-overflow))
(check (eq? (key-of (lambda () (inexact->exact 0.5))) 'out-of-range))
(check (eq? (key-of (lambda () (vector-ref (vector 1) 0.0))) 'wrong-type-arg))
(check (equal? (list (/ 1 2) (sqrt 4)) '(0.5 2.0)))

;; The ends of both ranges keep their kinds, and are read back from their text.
(define extremes '(281474976710655 -281474976710656 5e-324 -5e-324 1.7976931348623157e308
                   -1.7976931348623157e308 1e21 1e-7 0.0 -0.0 +inf.0 -inf.0 +nan.0))
(check (= (length (filter exact? extremes)) 2))
(check (equal? (map string->number (map number->string extremes)) extremes))

;; The bits of these doubles are multiples of 8 from all over the address space.
(define (like-an-address i) (* 5e-324 8 (+ (* i 4294967296) i)))
(define tiny (list->vector (map like-an-address (iota 4096))))
(gc)
(check (equal? (vector->list tiny) (map like-an-address (iota 4096))))
