import pytest
import torch
from sklearn.svm import LinearSVC

from shapelight.models.svm import LinearSVM, fit_svm
from shapelight.support.errors import InputError

pytestmark = pytest.mark.filterwarnings("error")


def descriptors(labels, width=16, noise=0.2, seed=1):
    """Like a network's: positive, not normalised, and far from the origin."""
    centres = torch.randn(8, width, generator=torch.Generator().manual_seed(0))
    scatter = torch.randn(len(labels), width, generator=torch.Generator().manual_seed(seed))
    return 50 * (centres[labels] + noise * scatter + 2).relu()


@pytest.mark.parametrize(
    "labels", [[0, 1] * 10, [1, 4] * 10, [0, 2, 5] * 8, [3] * 4, [2], [0, 1], [0] * 9 + [1, 2, 2]]
)
def test_learns_any_set_of_classes(labels):
    labels = torch.tensor(labels)
    svm = fit_svm(descriptors(labels), labels, 6)
    assert svm.weight.shape == (6, 16)
    assert torch.equal(svm.predict(descriptors(labels, seed=2)), labels)
    assert torch.isin(svm.predict(-100 * descriptors(torch.arange(8))), labels).all()


def test_is_the_converged_svm_of_all_dimensions_and_repeats_exactly():
    labels = torch.arange(200) % 4
    points = descriptors(labels, width=160, noise=4)
    svm = fit_svm(points, labels, 4)
    centred = points - points.mean(0)
    scaled = (centred / centred.square().sum(1).mean().sqrt()).numpy()
    scores = LinearSVC(C=svm.c, dual=False, tol=1e-8).fit(scaled, labels).decision_function(scaled)
    assert (points @ svm.weight.T + svm.bias).numpy() == pytest.approx(scores, abs=0.06)
    assert torch.equal(fit_svm(points, labels, 4).weight, svm.weight)


def test_cross_validation_raises_c_for_a_faint_signal():
    torch.manual_seed(0)
    labels = (torch.arange(120) % 4 == 0).long()
    points = torch.stack([torch.randn(120), 0.1 * labels], dim=1)
    svm = fit_svm(points, labels, 2)
    assert svm.c > 1 and torch.equal(svm.predict(points), labels)


def test_saves_and_loads(tmp_path):
    labels = torch.tensor([0, 2] * 5)
    svm = fit_svm(descriptors(labels).bfloat16(), labels, 3)
    svm.save(tmp_path / "svm")
    loaded = LinearSVM.load(tmp_path / "svm")
    assert torch.equal(loaded.weight, svm.weight) and torch.equal(loaded.bias, svm.bias)
    assert loaded.c == svm.c
    (tmp_path / "svm").write_text("something else")
    with pytest.raises(InputError, match="not a saved SVM"):
        LinearSVM.load(tmp_path / "svm")


def test_equal_descriptors_give_the_commonest_class_and_nan_an_error():
    labels = torch.tensor([0, 1, 1, 1, 1, 1])
    assert fit_svm(torch.zeros(6, 3), labels, 2).predict(torch.zeros(1, 3)) == 1
    with pytest.raises(InputError, match="diverged"):
        fit_svm(torch.full((6, 3), torch.nan), labels, 2)


@pytest.mark.parametrize("seed", range(4))
def test_many_uneven_classes_give_liblinears_hyperplanes(seed):
    torch.manual_seed(seed)
    labels = torch.cat([torch.arange(50), torch.randint(50, (250,)) % (5 + 15 * seed)])
    points = torch.randn(50, 12)[labels] + 0.1 * 3**seed * torch.randn(300, 12)
    points = points - points.mean(0)
    points /= points.square().sum(1).mean().sqrt()
    state = torch.get_rng_state()
    with torch.autocast("cpu"):
        svm = fit_svm(points, labels, 50)
    assert torch.equal(state, torch.get_rng_state())
    exact = LinearSVC(C=svm.c, dual=False, tol=1e-8).fit(points.double(), labels)
    assert svm.weight.numpy() == pytest.approx(exact.coef_, abs=0.03)
    assert svm.bias.numpy() == pytest.approx(exact.intercept_, abs=0.03)
