#!/bin/sh
# LilyPond: engraves a page of music, in C++ objects that Guile marks through procedures.
# shellcheck source=/dev/null
. "$(dirname "$0")/../more/common"
cat >job.ly <<'END'
\version "2.24.0"
\header { tagline = ##f }
upper = \relative { \repeat unfold 12 { c''8( d e f) g4-. <c, e g>\f | a'16 g f e d8 c b4 c\p } }
lower = \relative { \clef bass \repeat unfold 12 { c4 e g2 | f4 d g c, } }
\score { \new PianoStaff << \new Staff \upper \new Staff \lower >> \layout { } \midi { } }
END
HOME=$T $RUN lilypond --loglevel=ERROR --svg -dno-point-and-click job.ly
cksum <job.midi
cat job*.svg | sort | cksum
