"""What the native module needs of the interpreter, once."""

import os
import sys
from types import BuiltinFunctionType, GetSetDescriptorType, ModuleType
from typing import Any

from tenuis import _native


def _properties(thing: object) -> dict[str, Any]:
    names = [key for key, it in vars(type(thing)).items() if isinstance(it, GetSetDescriptorType)]
    return {name: getattr(thing, name) for name in sorted(names)}


def _brief(value: object) -> str:
    if isinstance(value, _native.Tensor):
        return f"<{value.format} {value.dtype} {value.shape}>"
    return repr(value)


def _shown(thing: object) -> str:
    """What a notebook shows of a result that has several parts."""
    parts = ", ".join(f"{name}={_brief(it)}" for name, it in _properties(thing).items())
    return f"{type(thing).__name__}({parts})" if parts else object.__repr__(thing)


def _register(module: ModuleType, name: str) -> None:
    """Gives a module and all in it their full names, by which `import` and `pickle` find them."""
    module.__name__ = name
    sys.modules[name] = module
    for key, member in vars(module).items():
        if isinstance(member, ModuleType):
            _register(member, f"{name}.{key}")
        elif isinstance(member, BuiltinFunctionType):
            member.__module__ = name
        elif isinstance(member, type) and "__repr__" not in vars(member):
            member.__repr__ = _shown  # type: ignore[assignment, method-assign]


_register(_native, "tenuis._native")
for _name in _native.io.__all__:
    if isinstance(_format := getattr(_native.io, _name), ModuleType):
        sys.modules[f"tenuis.io.{_name}"] = _format

# These are made of nothing but their properties, so a pickle has those.
_result: Any
for _result in (
    _native.io.libsvm.Dataset,
    _native.linalg.Eigenpairs,
    _native.linalg.Svd,
    _native.rank.Best,
):
    _result.__getnewargs_ex__ = lambda it: ((), _properties(it))

if sys.platform != "win32":
    os.register_at_fork(
        before=_native._before_fork,
        after_in_parent=_native._after_fork_in_parent,
        after_in_child=_native._after_fork_in_child,
    )
