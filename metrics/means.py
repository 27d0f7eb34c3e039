"""From per-sample scores to the named means that every metric reports."""

from torch import Tensor


def named_means(
    names: list[str], scores: Tensor, labels: Tensor | None, class_names: list[str] | None
) -> dict[str, Tensor]:
    """NAME, class_mean_NAME and NAME/CLASS for each column of scores [N, len(names)]."""
    scores = scores.double()
    means = dict(zip(names, scores.mean(0).float(), strict=True))
    if labels is None:
        return means
    present = labels.unique().tolist()
    by_class = scores.new_empty(len(present), len(names))
    for row, label in enumerate(present):
        by_class[row] = scores[labels == label].mean(0)
    for name, mean in zip(names, by_class.mean(0).float(), strict=True):
        means[f"class_mean_{name}"] = mean
    if class_names is not None:
        for name, column in zip(names, by_class.float().T, strict=True):
            for label, mean in zip(present, column, strict=True):
                means[f"{name}/{class_names[label]}"] = mean
    return means
