"""§6.2.3: whether aligning by class helps when recordings differ in hall or instrument."""

import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from alignbench import Recording, align_with
from alignbench.cases import Observation
from alignbench.metrics.transfer import compute_transfer_errors
from alignbench.plugin_api.computation_cache import ComputationCache
from alignbench.reporting.statistics import ALPHA, Estimates, compute_estimates
from alignbench.runner.plan import plan_task
from alignbench.runner.run import ProgressCallback
from alignbench_tasks.studies.report import Report
from alignbench_tasks.studies.robertson.experiments import select_recorded_dataset

_CONTROL = "none"
_SIGNAL_EFFECTS = {
    _CONTROL: [],
    "hall": [{"effect": "reverb", "seconds": 2.6, "direct_db": -6}],
}
_INSTRUMENT_EFFECTS = {
    name: [{"effect": "instrument", "name": name}] for name in ("guitar", "strings")
}
_SETTINGS = {
    "pieces": ["Chopin_op10_no3", "Schubert_D783_no15"],
    "recordings": ["p1[2-9]", "p2[0-2]"],
    "first_events": None,
    "groups": {11: 1},
}
_QUICK_SETTINGS = {
    "pieces": ["Chopin_op10_no3"],
    "recordings": ["p1[2-5]"],
    "first_events": 20,
    "groups": {4: 1},
}
_SHORT_CHAIN = {"chains": 1, "warmup": 10, "draws": 10}
_TREATMENTS = "cpm-multiscale", "hb-cpm, one class", "hb-cpm, two classes"
_SCOPES = "within", "between"
_TOLERANCES_MS = 50, 200
"""The claim uses the first. The second allows for slow attacks, which delay a whole class."""


class ClassExperiment(NamedTuple):
    """The results for one effect on the second class."""

    observations: dict[tuple[int, str], list[list[Observation]]]
    """By tolerance and scope: each treatment's hits for each pair of recordings."""
    recovered_count: int
    """The number of recordings that `hb-cpm` assigns to the right class without labels."""
    recording_count: int


def run_class_experiments(
    *, quick: bool, recorded: bool, progress: ProgressCallback
) -> dict[str, ClassExperiment]:
    """Return an experiment for each effect. Instruments need whole rendered performances."""
    effects = _SIGNAL_EFFECTS if quick or recorded else _SIGNAL_EFFECTS | _INSTRUMENT_EFFECTS
    settings = _SETTINGS | (_QUICK_SETTINGS if quick else {})
    settings |= select_recorded_dataset() if recorded else {}
    original = _load_groups(settings)
    experiments = {}
    for index, (name, steps) in enumerate(effects.items()):
        progress("Aligning by class", index, len(effects))
        changed = (
            _load_groups(settings | {"conditions": {name: {"all": steps}}}) if steps else original
        )
        experiments[name] = _run_experiment(original, changed, _SHORT_CHAIN if quick else {})
    return experiments


type _Groups = dict[str, dict[str, tuple[Recording, np.ndarray]]]
"""By piece and pianist: the recording and its event times."""


def _load_groups(settings: dict[str, Any]) -> _Groups:
    groups = {}
    for piece in settings["pieces"]:
        plan = plan_task("robertson-multiple", settings=settings | {"pieces": [piece]})
        (case,), cache = plan.cases, ComputationCache.create_persistent(plan.registry)
        members = zip(case.recordings, case.input.audio, case.truth.T, strict=True)
        groups[piece] = {
            name: (Recording(source, cache), seconds) for name, source, seconds in members
        }
    return groups


def _run_experiment(
    original: _Groups, changed: _Groups, options: dict[str, int]
) -> ClassExperiment:
    """Align each piece with every second pianist from `changed`. `options` go to `hb-cpm`."""
    observations: dict[tuple[int, str], list[list[Observation]]] = {
        key: [[] for _ in _TREATMENTS] for key in itertools.product(_TOLERANCES_MS, _SCOPES)
    }
    recovered_count = 0
    for piece in original:
        names = sorted(original[piece])
        classes = [index % 2 for index in range(len(names))]
        members = [(original, changed)[index % 2][piece][name] for index, name in enumerate(names)]
        recordings = [recording for recording, _ in members]
        truth = np.column_stack([seconds for _, seconds in members])
        alignments = (
            align_with("cpm-multiscale", recordings),
            align_with("hb-cpm", recordings, **options),
            align_with("hb-cpm", recordings, classes=classes, **options),
        )
        for treatment, alignment in enumerate(alignments):
            errors = compute_transfer_errors(truth, alignment.seconds).by_pair
            pairs = itertools.combinations(range(len(names)), 2)
            for (first, second), pair_errors in zip(pairs, errors, strict=True):
                scope, pair = (
                    _SCOPES[classes[first] != classes[second]],
                    (names[first], names[second]),
                )
                for tolerance in _TOLERANCES_MS:
                    hit_count = int(np.count_nonzero(pair_errors <= tolerance))
                    observations[tolerance, scope][treatment].append(
                        Observation(piece, pair, hit_count, len(pair_errors))
                    )
        recovered_count += _count_recovered_classes(recordings, classes)
    return ClassExperiment(observations, recovered_count, sum(map(len, original.values())))


def _count_recovered_classes(recordings: list[Recording], classes: list[int]) -> int:
    """Return how many `recordings` get their class without labels, whichever is numbered first."""
    clustered = align_with("hb-cpm", recordings, class_count=2, **_SHORT_CHAIN)
    match_count = int((np.argmax(clustered.findings["class_probabilities"], 1) == classes).sum())
    return max(match_count, len(classes) - match_count)


class _Comparison(NamedTuple):
    effect: str
    scope: str
    estimates: Estimates
    """The fraction of events within the tolerance, for each of `_TREATMENTS`."""

    def compute_gain(self, baseline: int) -> float:
        """Return the percentage points by which two classes beat the treatment `baseline`."""
        return float(100 * (self.estimates.values[-1] - self.estimates.values[baseline]))

    def is_better_than(self, baseline: int) -> bool:
        return self.compute_gain(baseline) > 0 and self.estimates.p_values[-1, baseline] < ALPHA

    def format_gain(self, baseline: int) -> str:
        margin = 100 * self.estimates.difference_margins[-1, baseline]
        return f"{self.compute_gain(baseline):+z.1f}" + (
            "" if np.isnan(margin) else f" ± {margin:.1f}"
        )


def _compare_treatments(
    experiments: Mapping[str, ClassExperiment], tolerance_ms: int
) -> list[_Comparison]:
    return [
        _Comparison(effect, scope, compute_estimates(experiment.observations[tolerance_ms, scope]))
        for effect, experiment in experiments.items()
        for scope in _SCOPES
    ]


def add_classes_section(report: Report, experiments: Mapping[str, ClassExperiment]) -> None:
    """Append the transfer error with and without classes, and the recovery of the classes."""
    report.add_heading("Aligning by class (§6.2.3)")
    report.add_paragraph(
        "The thesis asks whether the hierarchical Bayesian CPM would reduce misalignment among "
        "recordings with distinctive noise or timbre. Here the performances of each piece form one "
        "group, and every second one gets an effect: a generated hall with 2.6 s of reverberation "
        "or, on rendered audio, another instrument. With `none`, the classes are arbitrary. The "
        "last two columns are the gain of two classes. Their intervals resample the pianists, but "
        "not the Markov chains."
    )
    comparisons = [_compare_treatments(experiments, tolerance) for tolerance in _TOLERANCES_MS]
    for tolerance, rows in zip(_TOLERANCES_MS, comparisons, strict=True):
        report.add_paragraph(
            f"The percentage of events transferred within {tolerance} ms, for pairs within a class "
            "and between the classes:"
        )
        report.add_table(
            ("Effect", "Pairs", *_TREATMENTS, "Over one class", "Over cpm-multiscale"),
            [
                (
                    *(row.effect, row.scope),
                    *(f"{100 * value:.1f}" for value in row.estimates.values),
                    *(row.format_gain(1), row.format_gain(0)),
                )
                for row in rows
            ],
        )
    _add_gain_claims(report, [row for row in comparisons[0] if row.effect != _CONTROL])
    _add_recovery_claim(report, experiments)


def _add_gain_claims(report: Report, rows: list[_Comparison]) -> None:
    claims = {
        1: "Aligning by class reduces misalignment when recordings differ in hall or instrument "
        "(§6.2.3, a conjecture)",
        0: "Not in the thesis: on those recordings, the hierarchical CPM with classes beats the "
        "multiscale CPM without",
    }
    for baseline, claim in claims.items():
        gains = (f"{row.effect}, {row.scope} classes {row.format_gain(baseline)}" for row in rows)
        report.add_claim(
            claim,
            (row.is_better_than(baseline) for row in rows),
            f"Gain in points within {_TOLERANCES_MS[0]} ms: {'; '.join(gains)}.",
        )


def _add_recovery_claim(report: Report, experiments: Mapping[str, ClassExperiment]) -> None:
    control = experiments[_CONTROL]
    recovered = {name: e.recovered_count for name, e in experiments.items() if name != _CONTROL}
    report.add_claim(
        "The hierarchical CPM groups unlabelled recordings by hall or instrument (§6.2.3)",
        (count == control.recording_count for count in recovered.values()),
        f"In the right class after one short chain, of {control.recording_count}: "
        + ", ".join(f"{name} {count}" for name, count in recovered.items())
        + f". With arbitrary classes, {control.recovered_count} match by chance.",
    )
