"""From per-sample scores to the named means that every metric reports."""

from typing import Any


def named_means(
    names: list[str], scores: Any, labels: Any, class_names: list[str] | None
) -> dict[str, Any]:
    """float32 NAME, class_mean_NAME and NAME/CLASS for each column of scores [N, len(names)].

    `scores` and `labels`, which may be None, are both torch's or both NumPy's.
    """
    if hasattr(scores, "__array_namespace__"):
        arrays = scores.__array_namespace__()
    else:
        import torch as arrays

    def single(values: Any) -> Any:
        return arrays.asarray(values, dtype=arrays.float32)

    scores = arrays.asarray(scores, dtype=arrays.float64)
    means = dict(zip(names, single(scores.mean(0)), strict=True))
    if labels is None:
        return means
    present = sorted(set(labels.tolist()))
    by_class = arrays.zeros_like(scores[: len(present)])
    for row, label in enumerate(present):
        by_class[row] = scores[labels == label].mean(0)
    for name, mean in zip(names, single(by_class.mean(0)), strict=True):
        means[f"class_mean_{name}"] = mean
    if class_names is not None:
        for name, column in zip(names, single(by_class).T, strict=True):
            for label, mean in zip(present, column, strict=True):
                means[f"{name}/{class_names[label]}"] = mean
    return means
