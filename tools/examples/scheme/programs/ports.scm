;;; Opens far more files than a process may hold, and leaves them to their finalizers.
;;; It writes ports.tmp in the current directory.

(use-modules (ice-9 rdelim))

(let ((out (open-output-file "ports.tmp")))
  (display "first line" out)
  (newline out)
  (write '(second "line") out)
  (close-port out))

(define kept (open-input-file "ports.tmp"))
(display (read-line kept))
(newline)

(do ((i 0 (+ i 1))
     (letters 0 (+ letters (string-length (read-line (open-input-file "ports.tmp"))))))
    ((= i 3000) (display letters) (newline))
  (make-vector 500 i)
  (when (= (remainder i 500) 0) (gc)))

(gc)
(display (read-line kept))
(newline)
(display (eof-object? (read-line kept)))
(newline)
