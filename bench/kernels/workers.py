"""Compiles the baselines in several processes at once, which then take turns to time their cases."""

import multiprocessing
import os
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing.synchronize import Barrier, Lock

import torch
from case import SEPARATE, Card, Case, Contender, Result
from timing import measure_card, seconds_per_call
from torch import Tensor

OURS = "Trivet"
MOST_CALLS = 20
GRAPH_BYTES = 1 << 30
# Of the difference's norm to the baseline's. Rounding to bfloat16 alone gives 0.003.
TOLERANCE = 0.02

# Workers inherit these when they are forked.
_shares: list[list[Case]] = []
_all_ready: Barrier
_turn: Lock


def measure_all(cases: list[Case], jobs: int, with_baselines: bool) -> tuple[Card, list[Result]]:
    global _all_ready, _turn
    groups = [*dict.fromkeys(case.group for case in cases)]
    jobs = min(jobs, len(groups))
    _shares[:] = [[case for case in cases if case.group in groups[job::jobs]] for job in range(jobs)]
    context = multiprocessing.get_context("fork")
    _all_ready, _turn = context.Barrier(jobs), context.Lock()
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
    with ProcessPoolExecutor(jobs, context) as pool:
        shares = [*pool.map(_work, range(jobs), [with_baselines] * jobs)]
    found = {(result.op, result.shape): result for share in shares for result in share}
    return measure_card(), [found[case.op, case.shape] for case in cases]


@torch.no_grad()
def _work(job: int, with_baselines: bool) -> list[Result]:
    try:
        tried = [(case, *_verify_draft(case, with_baselines)) for case in _shares[job]]
        torch.cuda.synchronize()
    finally:
        _all_ready.wait()
    with _turn:
        for case, result, contenders in tried:
            _time(case, result, contenders)
    return [result for _, result, _ in tried]


def _copy(inputs: Sequence[Tensor]) -> list[Tensor]:
    # SGLang keeps its tables of chunks by the identity of the index tensors.
    return [tensor.clone() if tensor.is_floating_point() else tensor for tensor in inputs]


def _verify_draft(case: Case, with_baselines: bool) -> tuple[Result, dict[str, Contender]]:
    """Runs each contender once, which compiles it. Gives those that ran."""
    result = Result(case.op, case.shape)
    inputs = case.inputs()
    wanted = {name: each for name, each in case.baselines.items() if with_baselines or name == SEPARATE}
    contenders = {OURS: case.ours, **wanted}
    outputs = {}
    for name, contender in contenders.items():
        try:
            outputs[name] = contender(*_copy(inputs))()
        except Exception as error:
            result.faults.append(f"{name} failed: {error}")
    if outputs:
        result.compulsory_bytes = sum(tensor.nbytes for tensor in (*inputs, *next(iter(outputs.values()))))
    for name in outputs.keys() - {OURS} if OURS in outputs else ():
        differences = [_difference(*pair) for pair in zip(outputs[OURS], outputs[name], strict=True)]
        if not all(difference <= TOLERANCE for difference in differences):
            result.faults.append(f"the outputs differ from those of {name} by {differences}")
    working = {name: contenders[name] for name in outputs}
    del inputs, outputs
    torch.cuda.empty_cache()
    return result, working


def _difference(ours: Tensor, theirs: Tensor) -> float:
    if ours.numel() != theirs.numel():
        # Sums in several slabs.
        ours = ours.sum(0)
    return float((ours.reshape(theirs.shape) - theirs).float().norm() / theirs.float().norm())


def _time(case: Case, result: Result, contenders: dict[str, Contender]) -> None:
    inputs = case.inputs()
    count = max(2, min(MOST_CALLS, GRAPH_BYTES // max(result.compulsory_bytes, 1)))
    copies = [_copy(inputs) for _ in range(count)]
    for name, contender in contenders.items():
        calls = [contender(*copy) for copy in copies]
        try:
            seconds = seconds_per_call(calls)
        except RuntimeError as error:
            result.faults.append(f"{name} failed in a graph: {error}")
            continue
        if name == OURS:
            result.ours = seconds
        else:
            result.baselines[name] = seconds
    del inputs, copies
    torch.cuda.empty_cache()
