;;; Doubles: three bodies in a plane, whose states are made anew at every step.

(define (report label result) (display label) (display ": ") (write result) (newline))
(define (rounded x) (/ (round (* x 1e6)) 1e6))
(define (sum f items) (apply + (map f items)))

;; A body is its mass, its place and its velocity. The last two are pairs.
(define start '(#(1000.0 (0.0 . 0.0) (0.0 . -0.015))
                #(1.0 (10.0 . 0.0) (0.0 . 10.0))
                #(.75 (2.5e1 . 0.0) (0.0 . 6.25))))
(define (mass body) (vector-ref body 0))
(define (place body) (vector-ref body 1))
(define (velocity body) (vector-ref body 2))

(define (plus a b) (cons (+ (car a) (car b)) (+ (cdr a) (cdr b))))
(define (times k a) (cons (* k (car a)) (* k (cdr a))))
(define (size a) (sqrt (+ (* (car a) (car a)) (* (cdr a) (cdr a)))))
(define (toward body other) (plus (place other) (times -1 (place body))))
(define (others body bodies) (filter (lambda (other) (not (eq? other body))) bodies))

(define (pull body rest)
  (if (null? rest)
      '(0.0 . 0.0)
      (let* ((way (toward body (car rest))) (far (size way)))
        (plus (times (/ (mass (car rest)) (* far far far)) way) (pull body (cdr rest))))))

(define (advance bodies time)
  (map (lambda (body)
         (let ((faster (plus (velocity body) (times time (pull body (others body bodies))))))
           (vector (mass body) (plus (place body) (times time faster)) faster)))
       bodies))

(define (energy bodies)
  (sum (lambda (body)
         (* 0.5 (mass body)
            (- (* (size (velocity body)) (size (velocity body)))
               (sum (lambda (other) (/ (mass other) (size (toward body other))))
                    (others body bodies)))))
       bodies))

;; Every hundredth state is kept, in a table whose keys are doubles.
(define history (make-hash-table))
(define moments
  (do ((step 0 (+ step 1))
       (bodies start (advance bodies 0.01))
       (moments '() (if (zero? (remainder step 100))
                        (let ((moment (/ step 100.0)))
                          (hashq-set! history moment bodies)
                          (cons moment moments))
                        moments)))
      ((> step 2000) moments)))
(gc)

(define last (hashq-ref history (car moments)))
(report "energy at the start" (rounded (energy start)))
(report "energy at the end" (rounded (energy last)))
(report "distances" (map (lambda (body) (rounded (size (toward (car last) body)))) last))
(report "moments found" (length (filter (lambda (moment) (hashq-ref history moment)) moments)))

(report "mixed" (list (+ 1 0.5) (* 2 2.0) (- 0.0) (/ 6 3) (/ 1 4.0) (+ 0.1 0.2) (sqrt 2.0)))
(report "whole" (list (floor -2.5) (round 2.5) (round 7) (inexact->exact 1e3) (exact->inexact 3)))
(report "not finite" (list (/ 1 0.0) (/ -1 0.0) (- +inf.0 +inf.0) (< -inf.0 0 +inf.0)))
(report "compared" (list (= 1 1.0) (eqv? 1 1.0) (eqv? 1.5 1.5) (<= +nan.0 1) (= +nan.0 +nan.0)))
(report "exact" (list (exact? 1) (inexact? 1.0) (number? 1.0) (pair? 2.0)))
(report "text" (list (map string->number '("1.25" "-3" "nan" "1e" "")) (number->string -0.125)))
