;;; prelude.scm: the part of the language that is written in itself.

(define (list . items) items)
(define (caar x) (car (car x)))
(define (cadr x) (car (cdr x)))
(define (cdar x) (cdr (car x)))
(define (cddr x) (cdr (cdr x)))
(define (caddr x) (car (cddr x)))
(define (cdddr x) (cdr (cddr x)))
(define (gensym) (make-symbol "g"))

(define (fold f seed items)
  (if (null? items) seed (fold f (f (car items) seed) (cdr items))))
(define (reverse items) (fold cons '() items))
(define (length items) (fold (lambda (item n) (+ n 1)) 0 items))

(define (append . lists)
  (if (null? lists)
      '()
      (if (null? (cdr lists))
          (car lists)
          (fold cons (apply append (cdr lists)) (reverse (car lists))))))

(define (map f items . more)
  (define (map-one f items)
    (reverse (fold (lambda (item done) (cons (f item) done)) '() items)))
  (define (map-many lists done)
    (if (null? (car lists))
        (reverse done)
        (map-many (map-one cdr lists) (cons (apply f (map-one car lists)) done))))
  (if (null? more) (map-one f items) (map-many (cons items more) '())))

;;; Syntax. Macros are not hygienic, and quasiquotes do not nest.

(define-macro (quasiquote template)
  (define (starts? x head) (if (pair? x) (eq? (car x) head) #f))
  (define (expand x)
    (if (starts? x 'unquote)
        (cadr x)
        (if (pair? x)
            (if (starts? (car x) 'unquote-splicing)
                (list append (cadr (car x)) (expand (cdr x)))
                (list cons (expand (car x)) (expand (cdr x))))
            (list 'quote x))))
  (expand template))

(define-macro (let first . rest)
  (if (symbol? first)
      `(((lambda ()
           (define (,first ,@(map car (car rest))) ,@(cdr rest))
           ,first))
        ,@(map cadr (car rest)))
      `((lambda ,(map car first) ,@rest) ,@(map cadr first))))

(define-macro (let* bindings . body)
  (if (null? bindings)
      `(let () ,@body)
      `(let (,(car bindings)) (let* ,(cdr bindings) ,@body))))

(define-macro (letrec bindings . body)
  `(let () ,@(map (lambda (binding) `(define ,@binding)) bindings) (let () ,@body)))

(define-macro (when test . body) `(if ,test (begin ,@body)))
(define-macro (unless test . body) `(if ,test (begin) (begin ,@body)))

(define-macro (and . tests)
  (if (null? tests)
      #t
      (if (null? (cdr tests)) (car tests) `(if ,(car tests) (and ,@(cdr tests)) #f))))

(define-macro (or . tests)
  (let ((result (gensym)))
    (if (and (pair? tests) (pair? (cdr tests)))
        `(let ((,result ,(car tests))) (if ,result ,result (or ,@(cdr tests))))
        (and (pair? tests) (car tests)))))

(define-macro (cond . clauses)
  (if (null? clauses)
      '(begin)
      (let ((test (caar clauses)) (body (cdar clauses)) (rest `(cond ,@(cdr clauses))))
        (if (eq? test 'else)
            `(begin ,@body)
            (if (null? body) `(or ,test ,rest) `(if ,test (begin ,@body) ,rest))))))

(define-macro (case subject . clauses)
  (let ((key (gensym)))
    (define (convert clause)
      (if (eq? (car clause) 'else) clause `((,memq ,key ',(car clause)) ,@(cdr clause))))
    `(let ((,key ,subject)) (cond ,@(map convert clauses)))))

(define-macro (do variables end . body)
  (let ((loop (gensym)))
    (define (step variable) (if (null? (cddr variable)) (car variable) (caddr variable)))
    `(let ,loop ,(map (lambda (variable) (list (car variable) (cadr variable))) variables)
       (if ,(car end)
           (begin ,@(cdr end))
           (begin ,@body (,loop ,@(map step variables)))))))

;; Everything that the programs import from Guile's modules is built in.
(define-macro (use-modules . modules) '(begin))

;;; Numbers and lists

(define eqv? eq?)
(define char=? eq?)
(define (inexact? n) (not (exact? n)))
(define (zero? n) (= n 0))
(define (even? n) (= (remainder n 2) 0))
(define (odd? n) (not (even? n)))
(define (abs n) (if (< n 0) (- n) n))
(define (max n . more) (fold (lambda (a b) (if (> a b) a b)) n more))
(define (min n . more) (fold (lambda (a b) (if (< a b) a b)) n more))

(define (modulo n d)
  (let ((r (remainder n d)))
    (if (if (< d 0) (> r 0) (< r 0)) (+ r d) r)))

(define (for-each f items)
  (unless (null? items)
    (f (car items))
    (for-each f (cdr items))))

(define (filter keep? items)
  (reverse (fold (lambda (item kept) (if (keep? item) (cons item kept) kept)) '() items)))

(define (iota count)
  (do ((i (- count 1) (- i 1)) (items '() (cons i items))) ((< i 0) items)))

(define (list-tail items k) (if (= k 0) items (list-tail (cdr items) (- k 1))))
(define (list-ref items k) (car (list-tail items k)))

(define (memq x items)
  (cond ((null? items) #f) ((eq? x (car items)) items) (else (memq x (cdr items)))))

(define (assq key entries)
  (cond ((null? entries) #f)
        ((eq? key (caar entries)) (car entries))
        (else (assq key (cdr entries)))))

(define (equal? a b)
  (cond ((eq? a b) #t)
        ((pair? a) (and (pair? b) (equal? (car a) (car b)) (equal? (cdr a) (cdr b))))
        ((string? a) (and (string? b) (string=? a b)))
        ((vector? a) (and (vector? b) (equal? (vector->list a) (vector->list b))))
        (else #f)))

;;; Vectors, strings and tables

(define (list->vector items) (apply vector items))
(define (list->string letters) (apply string letters))
(define (vector->list v) (map (lambda (i) (vector-ref v i)) (iota (vector-length v))))
(define (string->list s) (map (lambda (i) (string-ref s i)) (iota (string-length s))))

(define (hash-fold f seed table)
  (fold (lambda (entry result) (f (car entry) (cdr entry) result)) seed (hash-table->alist table)))

;;; Ports and control

(define (newline . port) (apply display "\n" port))

(define (read-line . port)
  (let loop ((letters '()))
    (let ((next (apply read-char port)))
      (cond ((and (eof-object? next) (null? letters)) next)
            ((or (eof-object? next) (eq? next #\newline)) (list->string (reverse letters)))
            (else (loop (cons next letters)))))))

(define (error message . culprits) (apply throw 'misc-error message culprits))

;; A continuation can only escape.
(define (call-with-current-continuation receiver)
  (let ((key (list 'continuation)))
    (catch key
      (lambda () (receiver (lambda (result) (throw key result))))
      (lambda (key result) result))))
(define call/cc call-with-current-continuation)
