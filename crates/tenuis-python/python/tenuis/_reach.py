"""All that a call can read: its arguments, and what its function captures.

A Rust closure cannot see its captures change, but a Python function can. So before each call of a
compiled one, its tensors are listed to be the graph's inputs, and all else goes into a key.
"""

from __future__ import annotations

import dis
import sys
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from enum import Enum
from functools import lru_cache, partial
from os import PathLike, fspath
from types import (
    BuiltinFunctionType,
    CellType,
    CodeType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
)
from typing import Any

import numpy as np

from tenuis._model import fields, has_fields, is_users
from tenuis._native import Tensor
from tenuis._trees import Node

#: What code uses without naming it.
_OPERATORS = "add sub mul matmul truediv floordiv mod divmod pow and or xor lshift rshift"
_PROTOCOLS = (
    "call getattr getattribute get post_init enter exit getitem missing contains len iter next "
    "reversed bool int float complex index array round neg pos abs invert eq ne lt le gt ge"
)
_IMPLIED = frozenset(
    ["forward"]
    + [f"__{it}__" for it in _PROTOCOLS.split()]
    + [f"__{side}{it}__" for it in _OPERATORS.split() for side in ("", "r", "i")]
)
#: What reads variables that no code names.
_DYNAMIC = frozenset({"globals", "eval", "exec"})
_MAKERS = "__new__", "__init__"
_REFLECTION = frozenset({"getattr", "vars", "__dict__"})
_PRINTABLE = complex, bytes, range, slice, Enum, int, float, str, np.generic, np.dtype, type(...)
#: NumPy's functions, and the accessors of slots and of named tuples.
_CONSTANT = np.ufunc, type(np.sum), MemberDescriptorType, type(Node.kind)
#: The native classes that never change.
_FROZEN = frozenset({"Distribution", "QuantizedTable", "Graph", "Compiled", "Dataset"})


@lru_cache(maxsize=1024)
def _mentions(code: CodeType) -> tuple[list[str], list[str], set[str]]:
    """The globals that some code uses, the modules that it imports, and all of its names."""
    steps, codes = list[dis.Instruction](), [code]
    for each in codes:
        steps += dis.get_instructions(each)
        codes += [inner for inner in each.co_consts if isinstance(inner, CodeType)]
    used = {it.argval for it in steps if it.opname in ("LOAD_GLOBAL", "STORE_GLOBAL", "LOAD_NAME")}
    imported = {it.argval for it in steps if it.opname == "IMPORT_NAME"}
    # A string may name an attribute too, as in `hasattr(model, "bias")`.
    texts = [it for each in codes for it in each.co_consts if isinstance(it, str)]
    names = {name for each in codes for name in each.co_names}
    return sorted(used), sorted(imported), names.union(*(it.split(".") for it in texts))


class Reach:
    """What can be reached from some objects. Two with equal keys differ only in their tensors."""

    def __init__(self, *roots: object) -> None:
        self.tensors: list[Tensor] = []
        self.key: list[Any] = []
        #: An object whose changes cannot be seen, such as "a Generator".
        self.opaque: str | None = None
        self._seen: dict[int, tuple[int, object]] = {}
        self._containers: list[Any] = []
        # Of a class, a module or a plain object, only the attributes count that some code names.
        self._names = set(_IMPLIED)
        self._spaces: list[tuple[Mapping[str, Any], set[str]]] = []
        self._visit(roots)
        while self._spaces and self._follow_names():
            pass

    def snapshot(self) -> Callable[[], None]:
        """A function that gives the lists, dicts and variables their present contents again."""
        containers = [it for it in self._containers if not isinstance(it, CellType)]
        copies = [(it, it.copy()) for it in containers]
        cells = [(it, it.cell_contents) for it in self._containers if isinstance(it, CellType)]

        def restore() -> None:
            for container, copy in copies:
                if isinstance(copy, dict):
                    for name in container.keys() - copy.keys():
                        del container[name]
                    container.update(copy)
                else:
                    container.clear()
                    container.extend(copy)
            for cell, contents in cells:
                cell.cell_contents = contents

        return restore

    def _visit(self, things: Iterable[Any]) -> None:
        key, seen = self.key, self._seen
        for thing in things:
            kind: Any = type(thing)
            if kind is int or kind is str or thing is None:
                key.append(thing)
            elif kind is float or kind is bool:
                key.append((repr(thing),))
            elif (place := id(thing)) in seen:
                key.append((seen[place][0],))
            else:
                seen[place] = len(seen), thing
                key.append(kind)
                if kind is Tensor:
                    self.tensors.append(thing)
                else:
                    _visitor(kind)(self, thing)

    def _follow_names(self) -> bool:
        found = []
        takes_all = not self._names.isdisjoint(_REFLECTION)
        for space, done in self._spaces:
            names = {it for it in space if it[:2] != "__"} if takes_all else set()
            new = sorted((names | self._names.intersection(space)) - done)
            done.update(new)
            self.key.append(tuple(new))
            found += [space[name] for name in new]
        self._visit_named(found)
        return bool(found)

    def _visit_named(self, things: list[Any]) -> None:
        """Code that names a class may call it, unlike code that only has one of its objects."""
        self._visit(things)
        for thing in things:
            if isinstance(thing, type) and is_users(thing.__module__):
                bases = [vars(it) for it in thing.__mro__ if is_users(it.__module__)]
                self._visit([base.get(name) for base in bases for name in _MAKERS])

    def _sequence(self, items: Any) -> None:
        if isinstance(items, list | deque):
            self._containers.append(items)
        self.key.append(len(items))
        self._visit(items)

    def _dict(self, items: dict[Any, Any]) -> None:
        self._containers.append(items)
        self.key.append(len(items))
        self._visit(items)
        self._visit(items.values())

    def _fields(self, thing: object) -> None:
        own = vars(thing)
        self._containers.append(own)
        self.key.append(tuple(own))
        self._visit(own.values())

    def _model(self, thing: object) -> None:
        self._visit([type(thing)])
        self._fields(thing)

    def _slots(self, thing: object) -> None:
        self._visit([type(thing), fields(thing)])

    def _object(self, thing: object) -> None:
        self._visit([type(thing)])
        self._containers.append(vars(thing))
        self._spaces.append((vars(thing), set()))

    def _class(self, kind: type) -> None:
        self.key.append(kind)
        self._spaces += [(vars(it), set()) for it in kind.__mro__ if is_users(it.__module__)]

    def _module(self, module: ModuleType) -> None:
        self.key.append(module)
        if is_users(module.__name__):
            self._spaces.append((vars(module), set()))

    def _function(self, function: FunctionType) -> None:
        self.key.append(function.__code__)
        if is_users(function.__globals__.get("__name__")):
            used, imported, names = _mentions(function.__code__)
            self._names |= names
            self._containers.append(function.__globals__)
            if used:
                self._visit_named([*map(function.__globals__.get, used)])
            if imported:
                self._visit(map(sys.modules.get, imported))
            if not _DYNAMIC.isdisjoint(used):
                self.opaque = "any global, by `eval`, `exec` or `globals`"
            if vars(function):
                self._spaces.append((vars(function), set()))
        for at, cell in enumerate(function.__closure__ or ()):
            try:
                contents = cell.cell_contents
            except ValueError:  # The variable has no value yet.
                continue
            self._containers.append(cell)
            # `super()` has its class in a cell, and does not call that.
            is_named = function.__code__.co_freevars[at] != "__class__"
            (self._visit_named if is_named else self._visit)([contents])
        self._visit([function.__defaults__, function.__kwdefaults__])

    def _array(self, array: np.ndarray[Any, Any]) -> None:
        if array.dtype.hasobject:
            return self._unknown(array)
        self.key.append((array.dtype, array.shape, hash(array.tobytes())))

    def _builtin(self, function: BuiltinFunctionType) -> None:
        self.key.append(function.__name__)
        self._visit([function.__self__])

    def _unknown(self, thing: object) -> None:
        self.opaque = f"a {type(thing).__name__}"


def _parts(*names: str) -> Callable[[Reach, Any], None]:
    return lambda reach, thing: reach._visit([getattr(thing, name) for name in names])


def _extended(items: Callable[[Reach, Any], None], reach: Reach, thing: object) -> None:
    """A container of the user's own class has methods beside its items, and perhaps attributes."""
    items(reach, thing)
    reach._visit([type(thing)])
    if (own := getattr(thing, "__dict__", None)) is not None:
        reach._spaces.append((own, set()))


_VISITORS: list[tuple[Any, Callable[[Reach, Any], None]]] = [
    (_PRINTABLE, lambda reach, thing: reach.key.append(repr(thing))),
    (PathLike, lambda reach, thing: reach.key.append(fspath(thing))),
    ((list, tuple, set, frozenset, deque), Reach._sequence),
    (dict, Reach._dict),
    (np.ndarray, Reach._array),
    (type, Reach._class),
    (ModuleType, Reach._module),
    (FunctionType, Reach._function),
    (BuiltinFunctionType, Reach._builtin),
    (MethodType, _parts("__func__", "__self__")),
    ((staticmethod, classmethod), _parts("__func__")),
    (property, _parts("fget")),
    (partial, _parts("func", "args", "keywords")),
    (_CONSTANT, lambda reach, thing: reach.key.append(thing)),
]


@lru_cache(maxsize=1024)
def _visitor(kind: type) -> Callable[[Reach, Any], None]:
    """How the objects of a class are looked into."""
    for kinds, visitor in _VISITORS:
        if issubclass(kind, kinds):
            is_extended = visitor in (Reach._sequence, Reach._dict) and is_users(kind.__module__)
            return partial(_extended, visitor) if is_extended else visitor
    if kind.__module__.partition(".")[0] == "tenuis":
        if hasattr(kind, "_reached"):
            return lambda reach, thing: reach._visit(thing._reached())
        if kind.__name__ in _FROZEN:
            return lambda reach, thing: reach.key.append(thing)
    is_own = is_users(kind.__module__)
    if any(vars(it).get("__slots__") for it in kind.__mro__):
        return Reach._slots if is_own else Reach._unknown
    # An object of a native class has state beside its attributes.
    if not kind.__dictoffset__ or not (has_fields(kind) or kind.__new__ is object.__new__):
        return Reach._unknown
    if is_own:
        return Reach._model if has_fields(kind) else Reach._object
    return Reach._fields
