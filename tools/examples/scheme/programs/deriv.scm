;;; Symbolic differentiation, after the Gabriel benchmark.

(define (sum a b)
  (cond ((eqv? a 0) b) ((eqv? b 0) a) ((and (number? a) (number? b)) (+ a b)) (else `(+ ,a ,b))))

(define (product a b)
  (cond ((or (eqv? a 0) (eqv? b 0)) 0) ((eqv? a 1) b) ((eqv? b 1) a) (else `(* ,a ,b))))

(define (derivative e)
  (if (pair? e)
      (let ((a (cadr e)) (b (caddr e)))
        (case (car e)
          ((+) (sum (derivative a) (derivative b)))
          ((*) (sum (product (derivative a) b) (product a (derivative b))))
          (else (error "unknown operator" (car e)))))
      (if (eq? e 'x) 1 0)))

(define (evaluate e x)
  (cond ((pair? e) (apply (if (eq? (car e) '+) + *) (map (lambda (e) (evaluate e x)) (cdr e))))
        ((eq? e 'x) x)
        (else e)))

(define cubic '(+ (* 3 (* x (* x x))) (+ (* 5 (* x x)) (+ (* 7 x) 11))))
(do ((i 0 (+ i 1)) (result #f (derivative cubic))) ((= i 3000) (write result) (newline)))

(define octic (let loop ((n 8)) (if (= n 0) 1 `(* (+ x ,n) ,(loop (- n 1))))))
(do ((order 0 (+ order 1)) (e octic (derivative e))) ((> order 7))
  (write (list order (evaluate e 2)))
  (newline))
