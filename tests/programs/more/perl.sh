#!/bin/sh
# Perl: hashes, regular expressions, a fork and interpreter threads.
# shellcheck source=/dev/null
. "$(dirname "$0")/common"
cat >job.pl <<'END'
use threads;
sub work {
    my ($x, %seen) = @_;
    for my $i (1 .. 20000) {
        $x = $x * 16807 % 2147483647;
        (my $word = "w$x") =~ s/(\d)\1/<$1>/g;
        push @{ $seen{ substr $word, 0, 4 } }, { word => $word };
        %seen = () if $i % 7000 == 0;
    }
    return join ' ', scalar(keys %seen), map { $seen{$_}[-1]{word} } (sort keys %seen)[0 .. 3];
}
$| = 1;
if (!fork) { print work(1), "\n"; exit }
wait;
print $_->join, "\n" for map { scalar threads->create(\&work, $_) } 2, 3;
END
$RUN perl job.pl
