import pytest
from runs import fit

from shapelight.commands.run_folder import RUN_FILES
from shapelight.support.errors import InputError


@pytest.mark.parametrize("name", ["split.json", "test.cla"])
def test_a_users_file_in_the_run_folder_is_not_replaced(name, tmp_path):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=f"{name}. Choose another --run_dir"):
        fit("mvcnn", tmp_path, {"ckpt_path": "last"})
    assert (tmp_path / name).read_text() == "mine"


@pytest.mark.parametrize("task", ["mvcnn", "mgnet"])
def test_every_file_that_a_run_writes_is_guarded(task, request):
    run = request.getfixturevalue(f"{task}_run")
    guarded = {path for pattern in RUN_FILES for path in run.glob(pattern)}
    written = {*run.glob("*.*"), *run.glob("pictures/*")}
    assert {path for path in written if path.is_file()} <= guarded
