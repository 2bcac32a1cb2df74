#!/bin/sh
# SWI-Prolog: clauses, atoms and tables, behind shifted and tagged words.
# shellcheck source=/dev/null
. "$(dirname "$0")/../more/common"
cat >job.pl <<'END'
:- table steps/2.
steps(1, 0) :- !.
steps(N, S) :- ( N mod 2 =:= 0 -> M is N // 2 ; M is 3 * N + 1 ), steps(M, R), S is R + 1.
main :-
    forall(between(1, 20000, N), (steps(N, S), atom_concat(n, N, A), assertz(fact(A, S)))),
    aggregate_all(sum(S), fact(_, S), Sum), writeln(Sum).
END
$RUN swipl -q -g main -t halt job.pl
