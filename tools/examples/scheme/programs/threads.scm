;;; Threads that build trees, push onto a lock-free stack and count in a locked table.

(use-modules (ice-9 threads) (ice-9 atomic))

(define stack (make-atomic-box '()))
(define counts (make-hash-table))
(define lock (make-mutex))
(define keys (list->vector (map list (iota 64))))

(define (push! item)
  (let ((old (atomic-box-ref stack)))
    (unless (eq? old (atomic-box-compare-and-swap! stack old (cons item old)))
      (push! item))))

(define (count! key)
  (lock-mutex lock)
  (hashq-set! counts key (+ 1 (hashq-ref counts key 0)))
  (unlock-mutex lock))

(define (tree depth leaf)
  (if (= depth 0) leaf (cons (tree (- depth 1) leaf) (tree (- depth 1) (+ leaf 1)))))
(define (total t) (if (pair? t) (+ (total (car t)) (total (cdr t))) t))

(define (work id)
  (do ((i 0 (+ i 1)) (sum 0 (+ sum (total (tree 5 id))))) ((= i 800) sum)
    (push! (vector id i))
    (count! (vector-ref keys (remainder (* i (+ id 1)) 64)))))

(define (in-parallel ids)
  (map join-thread (map (lambda (id) (call-with-new-thread (lambda () (work id)))) ids)))

(define (show result) (write result) (newline))

(show (in-parallel '(0 1 2 3)))
(show (in-parallel '(4 5 6 7)))
(let ((items (atomic-box-swap! stack '())))
  (show (list (length items) (apply + (map (lambda (item) (vector-ref item 1)) items)))))
(show (map (lambda (i) (hashq-ref counts (vector-ref keys i) 0)) (iota 10)))
