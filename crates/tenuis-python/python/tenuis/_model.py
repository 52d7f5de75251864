"""Models: Python objects whose tensors are found by their attributes, positions and keys."""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, ValuesView
from functools import wraps
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from tenuis._native import Tensor, asarray, models, no_grad, param

if TYPE_CHECKING:
    from tenuis.typing import ArrayLike, DTypeLike

_LIBRARIES = frozenset({*sys.stdlib_module_names, "numpy", "scipy", "tenuis"})
_PLAIN = frozenset({type(None), bool, int, float, str})


class Module:
    """The base of a model. Its tensors are its attributes, and those of the layers, lists, tuples,
    dicts and objects of your own in them. Calling it calls `forward`."""

    if TYPE_CHECKING:
        forward: Any

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return self.forward(*args, **keywords)

    def named_tensors(self) -> dict[str, Tensor]:
        """Every tensor, by a name such as `layers.0.weight`. A shared one is listed once."""
        return dict(named_tensors(self))

    def parameters(self) -> list[Tensor]:
        """The tensors that are trained."""
        return parameters(self)

    def summary(self) -> str:
        """A table of its tensors, with their shapes and bytes."""
        return models.summary(named_tensors(self))

    def move_to(self, device: str) -> None:
        """Moves every tensor to a device. Parameters keep their identity."""
        models.move_to(named_tensors(self), device)

    def cast_to(self, dtype: DTypeLike) -> None:
        """Casts every tensor of real floats. Parameters keep their identity."""
        models.cast_to(named_tensors(self), dtype)

    def __str__(self) -> str:
        return self.summary()

    def __repr__(self) -> str:
        return f"{type(self).__name__}\n{self.summary()}"


class Layer(Module):
    """One of the library's. It copies an array that it is given, so nothing else changes that."""

    def __setattr__(self, name: str, value: Any) -> None:
        is_array = getattr(value, "ndim", 0) and name not in ("stride", "padding", "dilation")
        was_trained = getattr(vars(self).get(name), "is_param", False)
        if is_array and was_trained and not isinstance(value, Tensor):
            value = param(value)
        super().__setattr__(name, kept(value) if is_array else value)


def kept(array: ArrayLike) -> Tensor:
    """The very tensor, or a copy of memory that is another library's."""
    if isinstance(array, Tensor) and not array.is_borrowed:
        return array
    return asarray(array, copy=True)


def without_gradients(function: Callable[..., Any]) -> Callable[..., Any]:
    """What `@no_grad()` makes of a function."""
    from inspect import isasyncgenfunction, iscoroutinefunction, isgeneratorfunction

    if any(it(function) for it in (isasyncgenfunction, iscoroutinefunction, isgeneratorfunction)):
        raise TypeError("this function runs after its call has ended; use `with no_grad():` in it")

    @wraps(function)
    def call(*args: Any, **keywords: Any) -> Any:
        with no_grad():
            return function(*args, **keywords)

    return call


def has_fields(kind: type) -> bool:
    return issubclass(kind, (Module, SimpleNamespace)) or hasattr(kind, "__dataclass_fields__")


def fields(thing: object) -> dict[str, Any]:
    """An object's attributes, be they in its dict or in slots."""
    state: Any = object.__getstate__(thing)
    return {**(state[0] or {}), **state[1]} if isinstance(state, tuple) else state or {}


def is_users(module: str | None) -> bool:
    """Whether a module's code can read anything of the user's, beside what it is given."""
    return (module or "").partition(".")[0] not in _LIBRARIES


def named_tensors(model: object) -> list[tuple[str, Tensor]]:
    if not isinstance(model, Tensor) and _parts(model) is None:
        kind = type(model).__name__
        raise TypeError(f"a model is a tensor, or a list, dict or object of those, not a {kind}")
    found: list[tuple[str, Tensor]] = []
    _collect(model, "", found, set())
    return found


def _parts(thing: object) -> Iterable[tuple[Any, Any]] | None:
    if isinstance(thing, (list, tuple, deque)):
        return enumerate(thing)
    if isinstance(thing, dict):
        return thing.items()
    kind = type(thing)
    is_plain = is_users(kind.__module__) and kind.__new__ is object.__new__
    return fields(thing).items() if is_plain or has_fields(kind) else None


def _collect(thing: object, path: str, found: list[tuple[str, Tensor]], seen: set[int]) -> None:
    seen.add(id(thing))
    if isinstance(thing, Tensor):
        return found.append((path[1:], thing))
    for key, part in _parts(thing) or ():
        if type(part) not in _PLAIN and id(part) not in seen:
            _collect(part, f"{path}.{key}", found, seen)


def parameters(model: Any) -> list[Tensor]:
    """Those of a model. Of a plain list of tensors, all: a step then refuses what is none."""
    if isinstance(model, Tensor):
        return [model]
    if type(model) is not list and isinstance(model, (Iterator, ValuesView)):
        model = list(model)
    if isinstance(model, (list, tuple)):
        if set(map(type, model)) <= {Tensor}:
            return list(model)
        if arrays := [part for part in model if hasattr(part, "ndim") and type(part) is not Tensor]:
            raise TypeError(f"a {type(arrays[0]).__name__} is no parameter; pass it to `param`")
    return models.trained([tensor for _, tensor in named_tensors(model)])
