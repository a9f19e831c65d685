"""Compact descriptors for video: extract, match and retrieve.

Names are imported on first use, so that a command starts quickly; `__init__.pyi` lists them.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
