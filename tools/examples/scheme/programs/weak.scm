;;; Tables keyed by objects that move, and a weak table whose keys mostly die.

(define (entries table) (hash-fold (lambda (key value n) (+ n 1)) 0 table))
(define (report label result) (display label) (display ": ") (write result) (newline))

(define strong (make-hash-table))
(define weak (make-weak-key-hash-table))
(define kept '())

;; The dropped values add up to several times a tiny heap.
(do ((i 0 (+ i 1))) ((= i 40000))
  (let ((key (list i)))
    (hashq-set! weak key (make-vector 100 i))
    (when (= (remainder i 40) 0)
      (set! kept (cons key kept))
      (hashq-set! strong key (number->string i)))))
(gc)

(define (intact? key)
  (and (equal? (hashq-ref strong key) (number->string (car key)))
       (= (vector-ref (hashq-ref weak key) 99) (car key))))

(report "kept keys that are found" (length (filter intact? kept)))
(report "an equal key is found" (hashq-ref strong (list 0)))

;; Guile scans stacks conservatively, so it may keep a few more.
(report "the dropped keys are gone" (<= 1000 (entries weak) 1100))

(for-each (lambda (key) (hashq-set! weak key 'replaced)) kept)
(hashq-remove! weak (car kept))
(gc)
(report "after changes" (map (lambda (key) (hashq-ref weak key)) (list (car kept) (cadr kept))))
