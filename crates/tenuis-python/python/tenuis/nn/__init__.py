"""Layers, losses, batches and metrics.

A model is a `Module` whose attributes are layers and tensors. A layer that behaves differently in
training takes a mode, which is `"train"` or `"eval"`.
"""

from tenuis._model import Module as Module
from tenuis._native.nn import *
from tenuis.nn._batches import Batches as Batches
from tenuis.nn._batches import Ragged as Ragged
from tenuis.nn._batches import read_ahead as read_ahead
from tenuis.nn._layers import BatchNorm as BatchNorm
from tenuis.nn._layers import Conv1d as Conv1d
from tenuis.nn._layers import Conv2d as Conv2d
from tenuis.nn._layers import Dropout as Dropout
from tenuis.nn._layers import Embedding as Embedding
from tenuis.nn._layers import EmbeddingBag as EmbeddingBag
from tenuis.nn._layers import LayerNorm as LayerNorm
from tenuis.nn._layers import Linear as Linear
from tenuis.nn._layers import Mlp as Mlp
from tenuis.nn._layers import RmsNorm as RmsNorm
from tenuis.nn._sequences import Attend as Attend
from tenuis.nn._sequences import Gru as Gru
from tenuis.nn._sequences import Lstm as Lstm
from tenuis.nn._sequences import MultiHeadAttention as MultiHeadAttention
from tenuis.nn._sequences import TransformerLayer as TransformerLayer

# isort: split
import sys as _sys

from tenuis._native.nn import metrics as metrics

_sys.modules[f"{__name__}.metrics"] = metrics
# Pickles name a class by its module, and the private ones may change.
for _member in list(globals().values()):
    if isinstance(_member, type):
        _member.__module__ = __name__
