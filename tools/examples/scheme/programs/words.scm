;;; Makes up words, counts them in a table keyed by symbol, and merge-sorts them as strings.

(define seed 42)
(define (random-below n)
  (set! seed (modulo (* seed 48271) 2147483647))
  (modulo seed n))

(define (random-word)
  (list->string (map (lambda (i) (integer->char (+ (char->integer #\a) (random-below 7))))
                     (iota (+ 2 (random-below 3))))))

(define (merge-sort items before?)
  (define (join a b done)
    (cond ((null? a) (append (reverse done) b))
          ((null? b) (append (reverse done) a))
          ((before? (car b) (car a)) (join a (cdr b) (cons (car b) done)))
          (else (join (cdr a) b (cons (car a) done)))))
  (define (split items a b)
    (if (null? items)
        (join (merge-sort a before?) (merge-sort b before?) '())
        (split (cdr items) b (cons (car items) a))))
  (if (or (null? items) (null? (cdr items))) items (split items '() '())))

(define counts (make-hash-table))
(do ((i 0 (+ i 1))) ((= i 30000))
  (let ((word (string->symbol (random-word))))
    (hashq-set! counts word (+ 1 (hashq-ref counts word 0)))))
(hashq-remove! counts 'aa)

(define ranking
  (merge-sort (hash-fold (lambda (word n all) (cons (cons (symbol->string word) n) all)) '() counts)
              (lambda (a b)
                (if (= (cdr a) (cdr b)) (string<? (car a) (car b)) (> (cdr a) (cdr b))))))

(write (list (length ranking) (hashq-ref counts 'aa) (list-ref ranking 1000)))
(newline)
(do ((rest ranking (cdr rest))
     (i 0 (+ i 1))
     (line "" (string-append line " " (caar rest) "=" (number->string (cdar rest)))))
    ((= i 8) (display (substring line 1)) (newline)))
(write (list (string->list "a b") "say \"hi\"\n" #(1 (2 . 3) #t)))
(newline)
