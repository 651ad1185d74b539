"""What every package uses: errors, array types, checks of parameters, limits, the clock, progress and compiling.

The names are listed in `__init__.pyi`. They load on first use, so that `isopt --help` waits for no numerical library.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
