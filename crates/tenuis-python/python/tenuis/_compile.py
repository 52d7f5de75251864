"""Python functions as graphs, which are traced again whenever anything but a tensor has changed."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable
from functools import update_wrapper
from itertools import count
from operator import is_
from types import MethodType
from typing import TYPE_CHECKING, Any

from tenuis._model import named_tensors
from tenuis._native import Tensor, asarray, models, programs
from tenuis._reach import Reach
from tenuis._trees import flatten, unflatten

if TYPE_CHECKING:
    from tenuis._native import Gradients
    from tenuis.optim import Optimizer

#: As many as the library keeps programs for.
_KINDS = 64


def _with_tensors(argument: Any) -> Any:
    """The argument with tensors for the arrays in its tuples, lists and dicts."""
    kind = type(argument)
    if kind is Tensor:
        return argument
    if isinstance(argument, tuple | list):
        parts = [it if type(it) is Tensor else _with_tensors(it) for it in argument]
        is_same = all(map(is_, parts, argument))
        return argument if is_same else getattr(kind, "_make", kind)(parts)
    if kind is dict:
        values = _with_tensors(own := list(argument.values()))
        return argument if values is own else dict(zip(argument, values, strict=True))
    return asarray(argument) if hasattr(kind, "__array__") or hasattr(kind, "tocoo") else argument


def _foreign_draws() -> list[Any]:
    """The states of Python's and NumPy's global generators."""
    python, numpy = sys.modules.get("random"), sys.modules.get("numpy.random")
    of_numpy = numpy and [getattr(it, "tobytes", lambda it=it: it)() for it in numpy.get_state()]
    return [python and python.getstate(), of_numpy]


class _Traced:
    def __init__(self, function: Callable[..., Any], recomputing: bool, native: Any) -> None:
        update_wrapper(self, function, updated=())  # type: ignore[arg-type]
        self._function, self._recomputing, self._native = function, recomputing, native(recomputing)
        self._kinds: dict[tuple[Any, ...], int] = {}
        self._numbers = count()

    def compilations(self) -> int:
        """How often the compiler's passes have run."""
        return int(self._native.compilations())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._function, self._recomputing)

    def _reached(self) -> list[Any]:
        return [self._function]

    def _call(self, args: Any, keywords: Any, note: Callable[[Reach], Any]) -> tuple[Reach, Any]:
        reach = Reach(self._function, args, keywords)
        key = tuple(reach.key)

        def body() -> tuple[list[Any], Any]:
            restore, draws = reach.snapshot(), _foreign_draws()
            known = {id(tensor) for tensor in reach.tensors}
            try:
                results, outline = flatten(self._function(*args, **keywords), keeps_numbers=True)
            finally:
                after = Reach(self._function, args, keywords)
                keeps_symbol = any(it.is_traced and id(it) not in known for it in after.tensors)
                if keeps_symbol:
                    restore()
                # What the function has done besides, it has to do at the next call too.
                is_same = after.key == reach.key and all(map(is_, after.tensors, reach.tensors))
                if not is_same or draws != _foreign_draws():
                    self._kinds.pop(key, None)
            if keeps_symbol:
                raise ValueError(
                    "a compiled function stores a traced tensor outside itself; return it, or write "
                    "it into a tensor that is there, as in `self.mean[...] = mean`"
                )
            return results, (outline, note(reach))

        return reach, self._native.call(reach.tensors, self._kind(key, reach.opaque), body)

    def _kind(self, key: tuple[Any, ...], opaque: str | None) -> int | None:
        if opaque:
            warnings.warn(
                f"a compiled function can reach {opaque}, whose changes cannot be seen, "
                "so it is traced at every call; use that outside, and pass in the results",
                RuntimeWarning,
                stacklevel=4,
            )
            return None
        if (kind := self._kinds.get(key)) is None:
            for old in list(self._kinds)[:-_KINDS]:
                self._kinds.pop(old, None)
            kind = self._kinds[key] = next(self._numbers)
        return kind


def _write(reach: Reach, written: list[tuple[int, Tensor]]) -> None:
    for position, value in written:
        models.assign(reach.tensors[position], value)


class CompiledFn(_Traced):
    """What `compile` gives. Call it as the function."""

    def __init__(self, function: Callable[..., Any], recomputing: bool = False) -> None:
        super().__init__(function, recomputing, programs.Function)

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        args, keywords = _with_tensors(args), keywords and _with_tensors(keywords)
        reach, outcome = self._call(args, keywords, lambda _: None)
        if outcome is None:
            return self._function(*args, **keywords)
        outputs, (outline, _), written = outcome
        _write(reach, written)
        return unflatten(outline, outputs)

    def __get__(self, owner: object, _: type | None = None) -> Any:
        return self if owner is None else MethodType(self, owner)


class CompiledStep(_Traced):
    """What `compile_step` gives."""

    def __init__(self, loss: Callable[..., Any], recomputing: bool = False) -> None:
        super().__init__(loss, recomputing, programs.Step)

    def run(self, model: Any, optimizer: Optimizer, *batch: Any) -> Any:
        """Has the optimizer step the model in place. Gives the outputs from before the step."""
        return self._step(model, batch, optimizer)[0]

    def gradients(self, model: Any, *batch: Any) -> tuple[Any, Gradients]:
        """The outputs and the parameters' gradients, to be clipped or added up before a step."""
        return self._step(model, batch, None)

    def _step(self, model: Any, batch: Any, optimizer: Optimizer | None) -> tuple[Any, Gradients]:
        def own_positions(reach: Reach) -> list[int]:
            own = {id(tensor) for _, tensor in named_tensors(model)}
            return [at for at, tensor in enumerate(reach.tensors) if id(tensor) in own]

        reach, outcome = self._call((model, *_with_tensors(batch)), {}, own_positions)
        if outcome is None:
            raise ValueError("a compiled step cannot be part of another graph")
        (outputs, (outline, positions), written), grads = outcome
        if optimizer is not None:
            optimizer.step(models.trained([reach.tensors[at] for at in positions]), grads)
        _write(reach, written)
        return unflatten(outline, outputs), grads


def compile(function: Callable[..., Any], *, recomputing: bool = False) -> CompiledFn:
    """The function as a graph, for arguments of any size. Gradients flow through a call.

    The tensors that it takes or captures are the graph's inputs. It is traced again for other shapes,
    and whenever a number, a setting or a captured NumPy array has changed. With `recomputing`, the
    backward pass of a loop saves memory by running it forward twice.
    """
    return CompiledFn(function, recomputing)


def compile_step(loss: Callable[..., Any], *, recomputing: bool = False) -> CompiledStep:
    """One graph of `loss(model, *batch)` and its gradients; see `compile`. The function gives the
    loss, or a tuple that starts with it."""
    return CompiledStep(loss, recomputing)


def on_lists(code: Callable[..., Any]) -> Callable[[list[Tensor]], list[Any]]:
    """What `Graph.trace` calls."""
    return lambda inputs: flatten(code(*inputs))[0]
