#!/bin/sh
# OpenSSL: providers, big numbers, and a chain of certificates made and checked.
# shellcheck source=/dev/null
. "$(dirname "$0")/common"
key='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
# shellcheck disable=SC2086 # several words
{
    $RUN openssl req -x509 $key -keyout ca.key -subj /CN=authority -out ca.pem
    $RUN openssl req $key -keyout leaf.key -subj /CN=leaf -out leaf.csr
    $RUN openssl x509 -req -in leaf.csr -CA ca.pem -CAkey ca.key -set_serial 1 -out leaf.pem
} 2>progress
grep '^tinge' progress >&2 || :
$RUN openssl verify -CAfile ca.pem leaf.pem
