"""Results with chosen scores, written without running anything."""

import shutil

import numpy as np
import pytest

import alignbench
from alignbench.core.hashing import digest
from alignbench.core.result_schema import (
    CaseResult,
    DatasetRecord,
    EntrantRecord,
    Provenance,
    Summary,
    TaskRecord,
)
from alignbench.metrics import onsets
from alignbench.reporting.case_scores import select_scores
from alignbench.results.result import Result


def build_result(
    label, hit_rate, *, task="taps", pieces=3, recordings=6, sizes=(), origin="generated", **entrant
):
    """Return the result of an onset detector that finds a fraction `hit_rate` of 100 onsets.

    The seed derives from `hit_rate`, so equal rates give equal scores.
    """
    generator = np.random.default_rng(round(1000 * hit_rate))
    conditions = [{"size": size} for size in sizes] or [{}]
    cases = [
        CaseResult(
            id=f"piece{piece}/take{recording_index}/{index}",
            piece=f"piece{piece}",
            recordings=[f"take{recording_index}"],
            condition=condition,
            status="ok",
            seconds=hit_rate**4,
            peak_mib=100.0,
            scores={"onsets": _build_scores(int(generator.binomial(100, hit_rate * 0.9**index)))},
        )
        for index, condition in enumerate(conditions)
        for piece in range(pieces)
        for recording_index in range(recordings)
    ]
    record = TaskRecord(
        name=task,
        kind="onsets",
        summary="Find the taps.",
        fingerprint="",
        standard=True,
        definition={"name": task, "kind": "onsets", "metrics": ["onsets"], "rank_by": "f_measure"},
        dataset=DatasetRecord(
            name="clicks", version="1", origin=origin, licence="CC0", citation="Generated clicks"
        ),
        versions={},
        sources_hash="",
        case_ids_hash=digest(sorted(case.id for case in cases)),
        case_count=len(cases),
        rank_by="f_measure",
        better="higher",
    )
    record.fingerprint = record.compute_fingerprint()
    groups = [[case for case in cases if case.condition == condition] for condition in conditions]
    return Result(
        format_version=1,
        task=record,
        entrant=EntrantRecord(
            label=label, name=label, version="1", code_hash="", **{"params": {}, **entrant}
        ),
        provenance=Provenance(
            created="2026-01-01T00:00:00Z",
            command=["alignbench", "run", task, "-a", label],
            python="3.11",
            platform="any",
            processor="any",
            packages={},
        ),
        status={"ok": len(cases)},
        metrics=onsets.summarise(select_scores(cases, "onsets")),
        conditions=[
            Summary(
                condition=group[0].condition,
                cases=len(group),
                failed=0,
                seconds=sum(case.seconds for case in group),
                metrics=onsets.summarise(select_scores(group, "onsets")),
            )
            for group in groups
        ],
        cases=cases,
    )


def _build_scores(hit_count):
    by_tolerance = dict.fromkeys(("10", "25", "50", "100"), hit_count)
    return {"true": 100, "found": 100, "hits": by_tolerance, "late_ms": 0.0}


@pytest.fixture(scope="session")
def make_result():
    return build_result


@pytest.fixture
def mixed_results(make_result):
    """A clear leader, two ties, one developed on the data, an oracle and an incomplete run."""
    options = {"sizes": (2, 4, 8)}
    incomplete_result = make_result("unfinished", 0.97, **options)
    incomplete_result.cases.pop()
    return [
        make_result("poor", 0.3, trained_on=["clicks"], **options),
        make_result("twin-b", 0.7, **options),
        make_result("twin-a", 0.7, **options),
        make_result("best", 0.9, **options),
        make_result("oracle-entrant", 0.99, oracle=True, **options),
        incomplete_result,
    ]


@pytest.fixture(scope="module")
def submission_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("submission")
    alignbench.run("multiple", "stretch", jobs=1, out=directory, save_predictions=True)
    return directory


@pytest.fixture
def result_path(submission_directory, tmp_path):
    """A copy of the submission's result, with its predictions beside it."""
    return shutil.copytree(submission_directory, tmp_path / "results") / "multiple" / "stretch.json"


@pytest.fixture
def path_without_predictions(result_path, tmp_path, monkeypatch):
    """A copy of the result with neither saved nor cached predictions."""
    result_path.with_suffix(".npz").unlink()
    monkeypatch.setenv("ALIGNBENCH_CACHE", str(tmp_path / "cache"))
    return result_path
