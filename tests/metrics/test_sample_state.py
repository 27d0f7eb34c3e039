import json
import subprocess
import sys

import torch

from shapelight.metrics import Gathered

RANK = """
import json, sys, torch
from shapelight.metrics import Gathered

rank = int(sys.argv[2])
torch.distributed.init_process_group("gloo", sys.argv[1], rank=rank, world_size=2)
seen = []
for indices in ([[4, 0, 2], [1, 3, 4]], [[], [1]]):
    gathered, index = Gathered(), torch.tensor(indices[rank])
    if len(index):
        gathered.update(index, value=10 * index[:, None].bfloat16())
    seen.append({name: rows.tolist() for name, rows in gathered.compute().items()})
print(json.dumps(seen))
torch.distributed.destroy_process_group()
"""


def test_two_ranks_see_each_row_once_even_if_one_had_no_batch(tmp_path):
    command = [sys.executable, "-c", RANK, (tmp_path / "store").as_uri()]
    ranks = [subprocess.Popen([*command, rank], stdout=subprocess.PIPE) for rank in "01"]
    try:
        outputs = [rank.communicate(timeout=120)[0] for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()
    for output in outputs:
        assert json.loads(output.splitlines()[-1]) == [
            {"index": [0, 1, 2, 3, 4], "value": [[0], [10], [20], [30], [40]]},
            {"index": [1], "value": [[10]]},
        ]


def test_rows_are_copies_and_end_with_a_reset():
    gathered, buffer = Gathered(), torch.ones(1, 1)
    gathered.update(torch.tensor([7]), value=buffer)
    buffer.zero_()
    assert gathered.compute()["value"].tolist() == [[1]]
    gathered.reset()
    assert gathered.compute() == {}


def test_calling_gives_the_batch_and_keeps_all():
    gathered = Gathered()
    assert gathered(torch.tensor([5, 4]))["index"].tolist() == [4, 5]
    assert gathered(torch.tensor([1]))["index"].tolist() == [1]
    assert gathered.compute()["index"].tolist() == [1, 4, 5]
