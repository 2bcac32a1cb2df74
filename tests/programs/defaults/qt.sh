#!/bin/sh
# Qt: text drawn on an image, with fontconfig under it.
# shellcheck source=/dev/null
. "$(dirname "$0")/../more/common"
cat >job.py <<'END'
import zlib
from PyQt5.QtGui import QFont, QGuiApplication, QImage, QPainter
application = QGuiApplication(["job", "-platform", "offscreen"])
image = QImage(900, 900, QImage.Format_RGB32)
image.fill(0xffffff)
painter = QPainter(image)
for i in range(1500):
    painter.setFont(QFont(["serif", "monospace", "sans %d" % i][i % 3], 6 + i % 70))
    painter.drawText(i * 37 % 800, i * 53 % 900, "line %d" % i)
painter.end()
print(zlib.crc32(image.bits().asstring(image.byteCount())))
END
XDG_RUNTIME_DIR=$T $RUN /usr/bin/python3 job.py
