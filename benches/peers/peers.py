"""Time NumPy, SciPy, PyTorch (MKL), JAX (XLA), scikit-learn and specialists on the workloads.

Usage: python peers.py INPUTS [PREFIX ...]
Each function's docstring defines its workload. Everything is f32 unless it says otherwise.
"""

import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import scipy.io
import scipy.sparse as sp
import scipy.special
import torch
import torch.nn.functional as F
from jax import Array
from sklearn.datasets import load_svmlight_file
from sklearn.utils.extmath import randomized_svd
from timing import Contestants, main, workload

warnings.filterwarnings("ignore")
rng = np.random.default_rng(0)
MILLIONS_4 = 4_000_000


def noise(*shape: int) -> np.ndarray:
    return rng.uniform(-1, 1, shape).astype(np.float32)


def jitted(function: Callable, *arrays: np.ndarray) -> Callable[[], object]:
    compiled, on_device = jax.jit(function), [jnp.asarray(a) for a in arrays]
    return lambda: jax.block_until_ready(compiled(*on_device))


def eager(function: Callable, *arrays: np.ndarray) -> Contestants:
    """One formula, given the array module as its first argument, on all three dense peers."""
    tensors = [torch.from_numpy(a) for a in arrays]
    return {
        "numpy": lambda: function(np, *arrays),
        "torch": lambda: function(torch, *tensors),
        "jax": jitted(lambda *a: function(jnp, *a), *arrays),
    }


def torch_csr(m: sp.csr_array) -> torch.Tensor:
    parts = (torch.from_numpy(p) for p in (m.indptr, m.indices, m.data))
    return torch.sparse_csr_tensor(*parts, m.shape)


def sparse_times_dense(path: Path, *columns: int) -> Contestants:
    a = sp.load_npz(path)
    x = noise(a.shape[1], *columns)
    ta, tx = torch_csr(a), torch.from_numpy(x)
    peers = {"scipy": lambda: a @ x, "torch": lambda: ta @ tx}
    if columns:
        peers["torch-reduce"] = lambda: torch.sparse.mm(ta, tx, "sum")
        peers["torch-fbgemm"] = lambda: F.embedding_bag(
            ta.col_indices(),
            tx,
            ta.crow_indices(),
            mode="sum",
            per_sample_weights=ta.values(),
            include_last_offset=True,
        )
    return peers


@workload
def dense_add(_: Path) -> Contestants:
    """(4096, 4096) + (4096, 4096)"""
    return eager(lambda xp, a, b: a + b, noise(4096, 4096), noise(4096, 4096))


@workload
def dense_add_small(_: Path) -> Contestants:
    """(8, 8) + (8,)"""
    return eager(lambda xp, a, b: a + b, noise(8, 8), noise(8))


@workload
def dense_add_narrow(_: Path) -> Contestants:
    """(1000000, 3) + (3,)"""
    return eager(lambda xp, a, b: a + b, noise(1_000_000, 3), noise(3))


@workload
def dense_add_transposed(_: Path) -> Contestants:
    """(2048, 2048) + the transposed view of another"""
    return eager(lambda xp, a, b: a + b.T, noise(2048, 2048), noise(2048, 2048))


@workload
def dense_normalize(_: Path) -> Contestants:
    """((32, 3, 224, 224) - (3, 1, 1)) / (3, 1, 1)"""
    return eager(
        lambda xp, x, m, s: (x - m) / s, noise(32, 3, 224, 224), noise(3, 1, 1), noise(3, 1, 1) + 2
    )


@workload
def dense_exp(_: Path) -> Contestants:
    """exp of 4M values"""
    return eager(lambda xp, x: xp.exp(x), noise(MILLIONS_4))


@workload
def dense_tanh(_: Path) -> Contestants:
    """tanh of 4M values"""
    return eager(lambda xp, x: xp.tanh(x), noise(MILLIONS_4))


@workload
def dense_sum_axis0(_: Path) -> Contestants:
    """(4096, 4096) summed over axis 0"""
    return eager(lambda xp, x: x.sum(0), noise(4096, 4096))


@workload
def dense_sum_axis1(_: Path) -> Contestants:
    """(4096, 4096) summed over axis 1"""
    return eager(lambda xp, x: x.sum(1), noise(4096, 4096))


@workload
def dense_softmax(_: Path) -> Contestants:
    """softmax over the rows of (4096, 1024)"""
    x = noise(4096, 1024)
    t = torch.from_numpy(x)
    return {
        "scipy": lambda: scipy.special.softmax(x, 1),
        "torch": lambda: t.softmax(1),
        "jax": jitted(jax.nn.softmax, x),
    }


@workload
def dense_matmul(_: Path) -> Contestants:
    """(1024, 1024) @ (1024, 1024)"""
    return eager(lambda xp, a, b: a @ b, noise(1024, 1024), noise(1024, 1024))


@workload
def dense_layer(_: Path) -> Contestants:
    """tanh((256, 784) @ (784, 128) + (256, 1))"""
    return eager(
        lambda xp, w, x, b: xp.tanh(w @ x + b), noise(256, 784), noise(784, 128), noise(256, 1)
    )


def forward_and_backward(function: Callable, *other_shapes: tuple[int, ...]) -> Contestants:
    """A function of a (4096, 768) parameter and perhaps others, and its gradients."""
    params = [torch.from_numpy(noise(*s)).requires_grad_() for s in [(4096, 768), *other_shapes]]
    upstream = torch.rand_like(function(*params))
    return {"torch": lambda: torch.autograd.grad(function(*params), params, upstream)}


@workload
def fused_softmax(_: Path) -> Contestants:
    """softmax over the rows of (4096, 768), forward and backward"""
    return forward_and_backward(lambda x: x.softmax(1))


@workload
def fused_log_softmax(_: Path) -> Contestants:
    """log_softmax over the rows of (4096, 768), forward and backward"""
    return forward_and_backward(lambda x: x.log_softmax(1))


@workload
def fused_layer_norm(_: Path) -> Contestants:
    """layer_norm of (4096, 768) with a scale and a shift, forward and backward"""
    return forward_and_backward(
        lambda x, scale, shift: F.layer_norm(x, (768,), scale, shift), (768,), (768,)
    )


@workload
def fused_var(_: Path) -> Contestants:
    """the variance of the rows of (4096, 768), forward and backward"""
    return forward_and_backward(lambda x: x.var(1))


@workload
def fused_std(_: Path) -> Contestants:
    """the deviation of the columns of (4096, 768), forward and backward"""
    return forward_and_backward(lambda x: x.std(0))


@workload
def fused_cross_entropy(_: Path) -> Contestants:
    """cross-entropy of (4096, 768) logits, forward and backward"""
    labels = torch.randint(768, (4096,))
    return forward_and_backward(lambda x: F.cross_entropy(x, labels))


@workload
def fused_binary_cross_entropy(_: Path) -> Contestants:
    """binary cross-entropy of (4096, 768) logits, forward and backward"""
    targets = torch.rand(4096, 768)
    return forward_and_backward(lambda x: F.binary_cross_entropy_with_logits(x, targets))


@workload
def fused_gelu(_: Path) -> Contestants:
    """gelu of (4096, 768), forward and backward"""
    return forward_and_backward(F.gelu)


@workload
def fused_silu(_: Path) -> Contestants:
    """silu of (4096, 768), forward and backward"""
    return forward_and_backward(F.silu)


@workload
def layers_attention(_: Path) -> Contestants:
    """causal attention of q, k and v of (32, 4, 256, 32), and the gradients of its sum of squares"""
    qkv = [torch.from_numpy(noise(32, 4, 256, 32)).requires_grad_() for _ in range(3)]

    def step() -> object:
        loss = F.scaled_dot_product_attention(*qkv, is_causal=True).square().sum()
        return torch.autograd.grad(loss, qkv)

    return {"torch": step}


@workload
def layers_convolution(_: Path) -> Contestants:
    """8 images of 56 x 56, 64 channels to 64, 3 x 3, padded by 1, forward; in either layout"""
    x, w = torch.from_numpy(noise(8, 64, 56, 56)), torch.from_numpy(noise(64, 64, 3, 3))
    last = [part.to(memory_format=torch.channels_last) for part in (x, w)]
    return {
        "torch": lambda: F.conv2d(x, w, padding=1),
        "torch-channels-last": lambda: F.conv2d(*last, padding=1),
    }


@workload
def sparse_spmv_stencil(inputs: Path) -> Contestants:
    """stencil @ vector"""
    return sparse_times_dense(inputs / "stencil.npz")


@workload
def sparse_spmv_graph(inputs: Path) -> Contestants:
    """graph @ vector"""
    return sparse_times_dense(inputs / "graph.npz")


@workload
def sparse_spmm_graph(inputs: Path) -> Contestants:
    """graph @ dense with 64 columns"""
    return sparse_times_dense(inputs / "graph.npz", 64)


@workload
def sparse_spmm_clicks(inputs: Path) -> Contestants:
    """clicks @ dense with 16 columns"""
    return sparse_times_dense(inputs / "clicks.npz", 16)


@workload
def sparse_spmm_pruned(inputs: Path) -> Contestants:
    """pruned @ dense with 256 columns"""
    return sparse_times_dense(inputs / "pruned.npz", 256)


@workload
def sparse_bsr_mm(inputs: Path) -> Contestants:
    """blocks, held as BSR with 32 x 32 blocks, @ dense with 256 columns"""
    csr, x = sp.load_npz(inputs / "blocks.npz"), noise(4096, 256)
    a, ta, tx = csr.tobsr((32, 32)), torch_csr(csr).to_sparse_bsr((32, 32)), torch.from_numpy(x)
    return {
        **sparse_times_dense(inputs / "blocks.npz", 256),
        "scipy": lambda: a @ x,
        "torch-bsr": lambda: ta @ tx,
    }


def dense_half_layer(batch: int) -> Contestants:
    """PyTorch has no 2:4 product on the CPU, so it takes the dense one, with the weight as
    [outputs, inputs]. The other order is some 80 times slower at batch 1.
    """
    x, w = (torch.from_numpy(noise(rows, 4096)).half() for rows in (batch, 4096))
    peers: Contestants = {"torch": lambda: F.linear(x, w)}
    if batch == 1:
        peers["torch-mv"] = lambda: torch.mv(w, x[0])
    return peers


@workload
def sparse_semi_batch1(_: Path) -> Contestants:
    """(1, 4096) @ (4096, 4096) pruned to 2:4, in f16"""
    return dense_half_layer(1)


@workload
def sparse_semi_batch256(_: Path) -> Contestants:
    """(256, 4096) @ (4096, 4096) pruned to 2:4, in f16"""
    return dense_half_layer(256)


@workload
def sparse_transposed_mm(inputs: Path) -> Contestants:
    """(the first 2048 rows of clicks) transposed @ (2048, 16); the result may be row-sparse"""
    a, x = sp.load_npz(inputs / "clicks.npz")[:2048], noise(2048, 16)
    ta, tx = torch_csr(a), torch.from_numpy(x)
    return {"scipy": lambda: a.T @ x, "torch": lambda: ta.t() @ tx}


@workload
def sparse_sddmm(inputs: Path) -> Contestants:
    """(n, 64) @ (n, 64) transposed, at the entries of graph alone"""
    a = torch_csr(sp.load_npz(inputs / "graph.npz"))
    u, v = (torch.from_numpy(noise(a.shape[0], 64)) for _ in range(2))
    return {"torch": lambda: torch.sparse.sampled_addmm(a, u, v.t(), beta=0)}


@workload
def sparse_spgemm(inputs: Path) -> Contestants:
    """small_graph @ small_graph; ours has sorted columns, the peers' need not"""
    a = sp.load_npz(inputs / "small_graph.npz")
    ta = torch_csr(a)
    return {"scipy": lambda: a @ a, "torch": lambda: ta @ ta}


@workload
def sparse_add(inputs: Path) -> Contestants:
    """graph + graph_b"""
    a, b = sp.load_npz(inputs / "graph.npz"), sp.load_npz(inputs / "graph_b.npz")
    ta, tb = torch_csr(a), torch_csr(b)
    return {"scipy": lambda: a + b, "torch": lambda: ta + tb}


@workload
def sparse_from_triplets(inputs: Path) -> Contestants:
    """shuffled triplets to CSR with sorted columns and duplicates summed"""
    t, shape = dict(np.load(inputs / "triplets.npz")), (1 << 18, 1 << 18)
    index, data = (
        torch.from_numpy(np.stack([t["row"], t["col"]]).astype(np.int64)),
        torch.from_numpy(t["data"]),
    )
    return {
        "scipy": lambda: sp.coo_array((t["data"], (t["row"], t["col"])), shape).tocsr(),
        "torch": lambda: torch.sparse_coo_tensor(index, data, shape).coalesce().to_sparse_csr(),
    }


@workload
def sparse_to_csc(inputs: Path) -> Contestants:
    """graph from CSR to CSC"""
    a = sp.load_npz(inputs / "graph.npz")
    return {"scipy": a.tocsc, "torch": torch_csr(a).to_sparse_csc}


@workload
def sparse_from_dense(inputs: Path) -> Contestants:
    """pruned from dense to CSR"""
    x = sp.load_npz(inputs / "pruned.npz").toarray()
    return {"scipy": lambda: sp.csr_array(x), "torch": torch.from_numpy(x).to_sparse_csr}


def keyed(sample: Callable) -> Callable[[], object]:
    compiled, key = jax.jit(sample), jax.random.key(0)
    return lambda: compiled(key).block_until_ready()


fast = np.random.Generator(np.random.SFC64(0))


@workload
def random_uniform(_: Path) -> Contestants:
    """4M samples of [0, 1)"""
    return {
        "numpy": lambda: fast.random(MILLIONS_4, np.float32),
        "torch": lambda: torch.rand(MILLIONS_4),
        "jax": keyed(lambda k: jax.random.uniform(k, (MILLIONS_4,))),
    }


@workload
def random_normal(_: Path) -> Contestants:
    """4M standard normal samples"""
    return {
        "numpy": lambda: fast.standard_normal(MILLIONS_4, np.float32),
        "torch": lambda: torch.randn(MILLIONS_4),
        "jax": keyed(lambda k: jax.random.normal(k, (MILLIONS_4,))),
    }


@workload
def random_gamma(_: Path) -> Contestants:
    """4M samples with alpha 2.5"""
    return {"numpy": lambda: fast.standard_gamma(2.5, MILLIONS_4, np.float32)}


@workload
def random_poisson(_: Path) -> Contestants:
    """4M samples with rate 30"""
    rates = torch.full((MILLIONS_4,), 30.0)
    return {"numpy": lambda: fast.poisson(30, MILLIONS_4), "torch": lambda: torch.poisson(rates)}


@workload
def random_randint(_: Path) -> Contestants:
    """4M i32 samples of [0, 1000003)"""
    return {
        "numpy": lambda: fast.integers(0, 1_000_003, MILLIONS_4, np.int32),
        "torch": lambda: torch.randint(1_000_003, (MILLIONS_4,), dtype=torch.int32),
    }


@workload
def random_multinomial(_: Path) -> Contestants:
    """64 classes drawn with replacement from each row of (4096, 1000) probabilities"""
    p = torch.from_numpy(noise(4096, 1000)).softmax(1)
    return {"torch": lambda: torch.multinomial(p, 64, replacement=True)}


@workload
def random_shuffle(_: Path) -> Contestants:
    """a shuffled copy of the rows of (1000000, 16)"""
    x = noise(1_000_000, 16)
    t = torch.from_numpy(x)
    return {
        "numpy": lambda: x.take(fast.permutation(len(x)), 0),
        "torch": lambda: t.index_select(0, torch.randperm(len(t))),
    }


@workload
def graph_fused_chain(_: Path) -> Contestants:
    """tanh(a * b + c) * (a - b) + c * 0.5 over 4M values, compiled"""
    return eager(
        lambda xp, a, b, c: xp.tanh(a * b + c) * (a - b) + c * 0.5,
        *(noise(MILLIONS_4) for _ in range(3)),
    )


@workload
def graph_fused_sum(_: Path) -> Contestants:
    """the sums of the rows of (a - b) squared, for a and b of (4096, 1000), compiled"""
    return eager(lambda xp, a, b: xp.square(a - b).sum(1), noise(4096, 1000), noise(4096, 1000))


@workload
def graph_foreach_rnn(_: Path) -> Contestants:
    """h = tanh(x_t @ U + h @ W) over x of (2000, 1, 32), every h stacked, compiled"""

    def rnn(xs: Array, u: Array, w: Array, h: Array) -> tuple[Array, Array]:
        return jax.lax.scan(lambda h, x: (jnp.tanh(x @ u + h @ w),) * 2, h, xs)

    return {
        "jax": jitted(rnn, noise(2000, 1, 32), noise(32, 32) / 6, noise(32, 32) / 6, noise(1, 32))
    }


@workload
def graph_lstm_grad(_: Path) -> Contestants:
    """gradient in the weights of the sum of all h of an LSTM written with foreach: x (100, 32, 128), 128 units"""

    def loss(weights: tuple[Array, ...], xs: Array) -> Array:
        u, w, b = weights

        def step(state: tuple[Array, Array], x: Array) -> tuple[tuple[Array, Array], Array]:
            i, f, g, o = jnp.split(x @ u + state[0] @ w + b, 4, 1)
            c = jax.nn.sigmoid(f) * state[1] + jax.nn.sigmoid(i) * jnp.tanh(g)
            h = jax.nn.sigmoid(o) * jnp.tanh(c)
            return (h, c), h

        return jax.lax.scan(step, (jnp.zeros((32, 128)),) * 2, xs)[1].sum()

    xs, cell = noise(100, 32, 128), torch.nn.LSTM(128, 128)
    return {
        "jax": jitted(
            lambda u, w, b, x: jax.grad(loss)((u, w, b), x),
            noise(128, 512) / 11,
            noise(128, 512) / 11,
            noise(512),
            xs,
        ),
        "torch-fused-lstm": lambda: cell(torch.from_numpy(xs))[0].sum().backward(),
    }


@workload
def graph_while_loop(_: Path) -> Contestants:
    """(i, s) -> (i + 1, s * 0.999 + v) while i < 100000, with s and v of (64,), compiled"""

    def loop(s: Array, v: Array) -> tuple[Array, Array]:
        return jax.lax.while_loop(
            lambda c: c[0] < 100_000, lambda c: (c[0] + 1, c[1] * 0.999 + v), (0, s)
        )

    return {"jax": jitted(loop, noise(64), noise(64))}


def scanned(loss: Callable, *arrays: np.ndarray) -> Contestants:
    """A function of a loop's unrolling, and of arrays."""
    return {
        "jax": jitted(partial(loss, 1), *arrays),
        "jax-unrolled": jitted(partial(loss, 4), *arrays),
    }


def ode_loss(unroll: int, rates: Array, start: Array, seen: Array) -> Array:
    def slope(y: Array) -> Array:
        return rates @ (y - 1) * y

    def step(y: Array, _: None) -> tuple[Array, Array]:
        dt = 0.002
        k1 = slope(y)
        k2 = slope(k1 * (dt / 2) + y)
        k3 = slope(k2 * (dt / 2) + y)
        k4 = slope(k3 * dt + y)
        y = (k1 + (k2 + k3) * 2 + k4) * (dt / 6) + y
        return y, y

    return jnp.square(jax.lax.scan(step, start, length=len(seen), unroll=unroll)[1] - seen).mean()


def ode_inputs() -> list[np.ndarray]:
    rates = np.array([[-0.1, -1, 0.5], [1, -0.1, -0.7], [-0.5, 0.7, -0.1]], np.float32)
    return [rates, np.array([1.5, 0.8, 0.6], np.float32), noise(5000, 3)]


@workload
def graph_ode(_: Path) -> Contestants:
    """5000 Runge-Kutta steps of y' = A @ (y - 1) * y with y of (3,), and their mean square error"""
    return scanned(ode_loss, *ode_inputs())


@workload
def graph_ode_grad(_: Path) -> Contestants:
    """graph_ode, and its gradients in A and the first state"""
    return scanned(jax.value_and_grad(ode_loss, (1, 2)), *ode_inputs())


def kalman_loss(unroll: int, transition: Array, start: Array, seen: Array) -> Array:
    identity = jnp.eye(4)
    sensor, drift = identity[0], identity * 0.1

    def step(state: tuple[Array, Array], z: Array) -> tuple[tuple[Array, Array], Array]:
        x, p = transition @ state[0], transition @ state[1] @ transition.T + drift
        error, shared = z - sensor @ x, p @ sensor
        variance = sensor @ shared + 0.5
        gain = shared / variance
        loss = jnp.square(error) / variance + jnp.log(variance)
        return (x + gain * error, p - gain[:, None] * shared), loss

    return jax.lax.scan(step, (start, identity), seen, unroll=unroll)[1].mean()


@workload
def graph_kalman(_: Path) -> Contestants:
    """the likelihood of 5000 numbers under a Kalman filter with a state of (4,)"""
    return scanned(kalman_loss, noise(4, 4) / 2.5, noise(4), noise(5000))


@workload
def graph_kalman_grad(_: Path) -> Contestants:
    """graph_kalman, and its gradients in the transition and the first state"""
    gradients = jax.value_and_grad(kalman_loss, (1, 2))
    return scanned(gradients, noise(4, 4) / 2.5, noise(4), noise(5000))


@workload
def train_logistic(inputs: Path) -> Contestants:
    """one epoch of logistic regression on clicks: batches of 1024 rows sliced in the loop, autograd, SGD"""
    x, y = sp.load_npz(inputs / "clicks.npz"), torch.from_numpy(np.load(inputs / "labels.npy"))
    indptr, indices, values = (torch.from_numpy(p) for p in (x.indptr, x.indices, x.data))
    model = torch.nn.EmbeddingBag(x.shape[1], 1, mode="sum", sparse=True, include_last_offset=True)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

    def epoch() -> None:
        for start in range(0, x.shape[0], 1024):
            offsets = indptr[start : start + 1025]
            entries = slice(int(offsets[0]), int(offsets[-1]))
            logits = model(indices[entries], offsets - offsets[0], values[entries])[:, 0]
            optimizer.zero_grad()
            F.binary_cross_entropy_with_logits(logits, y[start : start + 1024]).backward()
            optimizer.step()

    return {"torch": epoch}


@workload
def train_embedding(inputs: Path) -> Contestants:
    """one step: look ids up in a (1000000, 64) table, sum over axis 1, mean square, autograd, lazy Adam"""
    ids = torch.from_numpy(np.load(inputs / "ids.npy"))
    table = torch.nn.EmbeddingBag(1_000_000, 64, mode="sum", sparse=True)
    optimizer = torch.optim.SparseAdam(table.parameters())

    def step() -> None:
        optimizer.zero_grad()
        table(ids).square().mean().backward()
        optimizer.step()

    return {"torch": step}


@workload
def train_gcn(inputs: Path) -> Contestants:
    """one step: A @ (relu(A @ (X @ W1)) @ W2) on graph, widths 64, 64, 16, cross-entropy, autograd, AdamW"""
    a = sp.load_npz(inputs / "graph.npz")
    ta, transposed = torch_csr(a), torch_csr(a.T.tocsr())
    x, y = torch.from_numpy(noise(a.shape[0], 64)), torch.randint(16, (a.shape[0],))
    w1, w2 = (torch.from_numpy(noise(64, n) / 64).requires_grad_() for n in (64, 16))
    optimizer = torch.optim.AdamW([w1, w2])

    class Propagate(torch.autograd.Function):
        """Keeps the transpose between steps, as graph libraries do."""

        forward = staticmethod(lambda ctx, h: ta @ h)
        backward = staticmethod(lambda ctx, grad: transposed @ grad)

    def step(propagate: Callable) -> None:
        optimizer.zero_grad()
        F.cross_entropy(propagate(propagate(x @ w1).relu() @ w2), y).backward()
        optimizer.step()

    return {
        "torch": lambda: step(lambda h: ta @ h),
        "torch-kept-transpose": lambda: step(Propagate.apply),
    }


@workload
def train_stream(inputs: Path) -> Contestants:
    """from the text of clicks.libsvm to a model: one pass of logistic regression with Adagrad, ours
    in batches of 256 rows at most; the peer reads its own text format
    """
    from vowpalwabbit import Workspace

    folder = tempfile.TemporaryDirectory()
    lines = (line.partition(" ") for line in (inputs / "clicks.libsvm").open())
    text = "".join(f"{1 if float(label) > 0 else -1} | {rest}" for label, _, rest in lines)
    (Path(folder.name) / "clicks.vw").write_text(text)
    options = "--quiet -b 20 --loss_function logistic --adaptive -l 0.1"
    return {"vowpal-wabbit": lambda: Workspace(f"-d {folder.name}/clicks.vw {options}").finish()}


@workload
def io_matrix_market(inputs: Path) -> Contestants:
    """graph.mtx to COO"""
    return {"scipy": lambda: scipy.io.mmread(inputs / "graph.mtx")}


@workload
def io_libsvm(inputs: Path) -> Contestants:
    """clicks.libsvm to CSR and labels"""
    return {"sklearn": lambda: load_svmlight_file(str(inputs / "clicks.libsvm"), dtype=np.float32)}


@workload
def rank_dense(inputs: Path) -> Contestants:
    """the 20 largest of each row of (2048, 64) @ (262144, 64) transposed, with their columns,
    leaving out the entries of graph's first 2048 rows
    """
    from implicit.cpu.topk import topk

    seen = sp.csr_matrix(sp.load_npz(inputs / "graph.npz")[:2048])
    users, items = noise(2048, 64), noise(seen.shape[1], 64)
    t_users, t_items = torch.from_numpy(users), torch.from_numpy(items)

    def in_blocks() -> None:
        for start in range(0, 2048, 64):
            scores = t_users[start : start + 64] @ t_items.T
            rows, columns = seen[start : start + 64].nonzero()
            scores[rows, columns] = -torch.inf
            scores.topk(20)

    return {"implicit": lambda: topk(items, users, 20, filter_query_items=seen), "torch": in_blocks}


@workload
def rank_sparse(inputs: Path) -> Contestants:
    """the 10 largest of each row of A @ A transposed, as CSR; A is abs(the first 8192 rows
    of clicks)
    """
    from sparse_dot_topn import sp_matmul_topn

    a = sp.csr_matrix(abs(sp.load_npz(inputs / "clicks.npz")[:8192]))
    transposed = a.T.tocsr()
    threads = torch.get_num_threads()
    return {"sparse_dot_topn": lambda: sp_matmul_topn(a, transposed, 10, n_threads=threads)}


@workload
def edges_attention(inputs: Path) -> Contestants:
    """attention over the entries of each row of small_graph, with q, k and v of (16384, 8, 8) for
    8 heads, and the gradients of its sum of squares
    """
    a = sp.load_npz(inputs / "small_graph.npz").tocoo()
    row, column = (torch.from_numpy(part.astype(np.int64)) for part in (a.row, a.col))
    q, k, v = (torch.from_numpy(noise(a.shape[0], 8, 8)).requires_grad_() for _ in range(3))

    def step() -> object:
        scores = (q.index_select(0, row) * k.index_select(0, column)).sum(2)
        zeros = q.new_zeros(q.shape[:2])
        top = zeros.scatter_reduce(0, row[:, None].expand(-1, 8), scores.detach(), "amax")
        weights = (scores - top.index_select(0, row)).exp()
        weights = weights / zeros.index_add(0, row, weights).index_select(0, row)
        mixed = torch.zeros_like(v).index_add(
            0, row, weights[..., None] * v.index_select(0, column)
        )
        return torch.autograd.grad(mixed.square().sum(), (q, k, v))

    return {"torch": step}


@workload
def edges_max(inputs: Path) -> Contestants:
    """for each row of graph, the largest of its columns' rows of a (262144, 64) matrix, and the
    gradient of the sum of squares
    """
    a = sp.load_npz(inputs / "graph.npz")
    a.data[:] = 1
    ta, x = torch_csr(a), torch.from_numpy(noise(a.shape[1], 64)).requires_grad_()

    def step(largest: torch.Tensor) -> object:
        return torch.autograd.grad(largest.square().sum(), x)

    bags = {"offsets": ta.crow_indices(), "mode": "max", "include_last_offset": True}
    return {
        "torch-reduce": lambda: step(torch.sparse.mm(ta, x, "amax")),
        "torch-bags": lambda: step(F.embedding_bag(ta.col_indices(), x, **bags)),
    }


@workload
def edges_triangles(inputs: Path) -> Contestants:
    """the sum of L @ L at the entries of L, which has ones where graph + its transpose has entries
    below the diagonal
    """
    import graphblas as gb

    a = abs(sp.load_npz(inputs / "graph.npz"))
    lower = gb.io.from_scipy_sparse(sp.csr_array(sp.tril(a + a.T, -1)).sign())
    pairs = gb.semiring.plus_pair["INT64"]
    return {
        "graphblas": lambda: lower.mxm(lower, pairs).new(mask=lower.S).reduce_scalar().new(),
        "graphblas-dot": lambda: lower.mxm(lower.T, pairs).new(mask=lower.S).reduce_scalar().new(),
    }


@workload
def edges_components(inputs: Path) -> Contestants:
    """the weakly connected component of each node of graph"""
    a = sp.load_npz(inputs / "graph.npz").astype(np.float64)
    return {"scipy": lambda: sp.csgraph.connected_components(a, connection="weak")}


@workload
def tables_lookup_int8(inputs: Path) -> Contestants:
    """the rows of ids as bags, summed, from a (1000000, 64) table of 8-bit rows with a scale and an
    offset each
    """
    ids = torch.from_numpy(np.load(inputs / "ids.npy").astype(np.int32))
    flat, offsets = ids.flatten(), torch.arange(0, ids.numel(), ids.shape[1], dtype=torch.int32)
    table = torch.ops.quantized.embedding_bag_byte_prepack(torch.from_numpy(noise(1_000_000, 64)))
    lookup = torch.ops.quantized.embedding_bag_byte_rowwise_offsets
    return {"torch-fbgemm": lambda: lookup(table, flat, offsets)}


@workload
def linalg_svd_lowrank(inputs: Path) -> Contestants:
    """U, S and V of graph at rank 32, with 10 more vectors and 2 power iterations"""
    a = sp.load_npz(inputs / "graph.npz")
    ta = torch_csr(a)
    return {
        "sklearn": lambda: randomized_svd(a, 32, n_oversamples=10, n_iter=2, random_state=0),
        "torch": lambda: torch.svd_lowrank(ta, q=42, niter=2),
    }


if __name__ == "__main__":
    main()
