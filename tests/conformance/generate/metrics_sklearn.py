"""Metrics, from scikit-learn."""

from typing import Any

import numpy as np
import scipy.special
import sklearn
from common import Suite
from sklearn import metrics

S = Suite("metrics", f"sklearn {sklearn.__version__}")


def emit(op: str, inputs: list[np.ndarray], *values: float, **attrs: Any) -> None:
    S.emit(op, inputs, attrs, [np.float64(value) for value in values])


def labels_of(count: int, classes: int) -> np.ndarray:
    """Every class occurs."""
    return S.rng.permutation(np.arange(count) % classes)


def examples(count: int) -> None:
    for scores in (S.rng.normal(size=count), S.rng.integers(-2, 3, count).astype(float)):
        labels = np.minimum(labels_of(count, 3), 1)
        emit("accuracy", [scores, labels], metrics.accuracy_score(labels, scores > 0))
        emit("log_loss", [scores, labels], metrics.log_loss(labels, scipy.special.expit(scores)))
        emit("roc_auc", [scores, labels], metrics.roc_auc_score(labels, scores))
        emit("rmse", [scores, labels], metrics.root_mean_squared_error(labels, scores))
    logits, labels = S.rand([count, 3], "f64"), labels_of(count, 3)
    emit("accuracy", [logits, labels], metrics.accuracy_score(labels, logits.argmax(1)))
    emit("log_loss", [logits, labels], metrics.log_loss(labels, scipy.special.softmax(logits, 1)))


def rankings(k: int, queries: int = 9, items: int = 12) -> None:
    """Recall, hit rate, NDCG and MRR. The scores have no ties, which scikit-learn treats otherwise."""
    scores = np.array([S.rng.permutation(items) for _ in range(queries)], np.float32)
    is_top = scores >= items - k
    one = S.rng.integers(0, items, queries)
    several = S.rng.random([queries, items]) < 0.2
    several[np.arange(queries), one] = True
    for given, relevant in ((one, np.eye(items, dtype=bool)[one]), (several, several)):
        found = relevant & is_top
        best = np.eye(items, dtype=bool)[np.where(found, scores, -1).argmax(1)]
        # With one relevant item, the average precision is its reciprocal rank.
        reciprocal = [
            metrics.average_precision_score(b, s) if f.any() else 0
            for b, s, f in zip(best, scores, found)
        ]
        hit_rate = found.any(1).mean()
        if given is one and k < items:
            assert hit_rate == metrics.top_k_accuracy_score(one, scores, k=k, labels=range(items))
        recall = metrics.recall_score(relevant, is_top, average="samples")
        ndcg = metrics.ndcg_score(relevant, scores, k=k)
        emit("ranking", [scores, given], recall, hit_rate, ndcg, float(np.mean(reciprocal)), k=k)


if __name__ == "__main__":
    for count in (3, 10, 61):
        examples(count)
    for k in (1, 3, 5, 20):
        rankings(k)
    S.save()
