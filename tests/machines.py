"""Machines that the tests do not run on: made-up programs, drivers and cards."""

import os

import torch

CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"]


def put_on_path(monkeypatch, folder, name, script):
    (program := folder / "bin" / name).parent.mkdir(exist_ok=True)
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent), prepend=os.pathsep)
    return program


def pretend_card(monkeypatch, folder, card, cuda="13.0", starts=False):
    """`card` is nvidia-smi's line: name, driver and, but for old drivers, compute capability."""
    fields = card.split(", ")
    refusal = 'case "$*" in *compute_cap*) exit 2;; esac' if len(fields) < 3 else ""
    put_on_path(monkeypatch, folder, "nvidia-smi", f"{refusal}\necho '{card}'")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.version, "cuda", cuda)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: starts)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: CUDA_13)
    monkeypatch.setattr(
        torch.cuda, "get_device_capability", lambda *_: tuple(map(int, fields[2].split(".")))
    )
