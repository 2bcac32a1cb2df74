;;; Every solution of the n-queens problem, by filtering lists of partial boards.

(use-modules (srfi srfi-1))

(define (safe? column board)
  (let loop ((rest board) (distance 1))
    (or (null? rest)
        (and (not (= column (car rest)))
             (not (= distance (abs (- column (car rest)))))
             (loop (cdr rest) (+ distance 1))))))

(define (queens n)
  (define (extend board boards)
    (append (map (lambda (column) (cons column board))
                 (filter (lambda (column) (safe? column board)) (iota n)))
            boards))
  (do ((row 0 (+ row 1)) (boards '(()) (fold extend '() boards))) ((= row n) boards)))

(do ((n 4 (+ n 1))) ((> n 9))
  (let ((boards (queens n)))
    (write (list n (length boards) (list->vector (car boards))))
    (newline)))
