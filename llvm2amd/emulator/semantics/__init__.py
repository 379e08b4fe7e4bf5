"""What each instruction does. Importing a module registers its opcodes; `site.py` says how."""

import importlib
import pkgutil

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
