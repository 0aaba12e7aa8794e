"""The entry point of `python -m napari_sna`, which is equivalent to `sna`."""

import sys

from napari_sna.cli import main

sys.exit(main())
