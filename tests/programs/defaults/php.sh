#!/bin/sh
# PHP: with its own pools turned off, so that every value is a block.
# shellcheck source=/dev/null
. "$(dirname "$0")/../more/common"
cat >job.php <<'END'
<?php
$rows = [];
for ($i = 0; $i < 200000; $i++) $rows["k$i"] = [$i, str_repeat('x', $i % 300)];
ksort($rows);
echo crc32(serialize(json_decode(json_encode($rows), true))), "\n";
END
USE_ZEND_ALLOC=0 $RUN php -n -d memory_limit=-1 job.php
