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
(check (eq? (key-of (lambda () (* 4611686018427387903 2))) 'numerical-overflow))
