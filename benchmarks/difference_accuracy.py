"""Precision and recall of `alignbench differences` on differences planted in real performances.

Run `python -m benchmarks.difference_accuracy EXPERIMENT [--split development]`. It needs the
vienna4x22, rooms and k265-scores datasets. The audio is rendered.

- `takes`, `rooms`: different pianists, in one acoustic or in four measured rooms.
- `k265`, `generated`: one pianist's real takes, or takes that are generated from one performance.
- `groups`: two groups of pianists.
"""

import argparse
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from alignbench import Alignment
from alignbench.aligning.invocation import align_with
from alignbench.differences import Finding
from alignbench.differences.comparison import compare_profiles
from benchmarks import planted_differences as planting
from benchmarks.performer_takes import generate_k265_pools, generate_take_pools
from benchmarks.planted_differences import KINDS, NOTE_TOLERANCE_SECONDS, Pool, Truth
from benchmarks.played_differences import is_confirmed

_CHANGED_COUNT = 2
_PASSAGE_KINDS = "loudness", "tempo"
_ALPHA = 0.05
_SELECTIONS = {
    "all listed": lambda finding: True,
    "starred notes only": lambda finding: np.isnan(finding.p_value) or finding.p_value <= _ALPHA,
}
_GROUP_SIZES = 4, 5
_HB_CPM_TOLERANCE_SECONDS = 0.5  # its differences include the note's decay


def is_hit(finding: Finding, truth: Truth) -> bool:
    """Return whether `finding` has the time, the direction and a pitch of `truth`."""
    start, end = finding.recording_seconds[:, finding.recording or 0]
    if truth.kind in _PASSAGE_KINDS:
        overlap = min(end, truth.end_seconds) - max(start, truth.start_seconds)
        is_increase = truth.amount > (truth.kind == "tempo")
        return finding.kind == truth.kind and overlap > 1 and is_increase == (finding.statistic > 0)
    return abs(start - truth.start_seconds) < NOTE_TOLERANCE_SECONDS and any(
        pitch is not None and pitch == truth.get_pitch(kind)
        for kind, pitch in (("added", finding.pitch), ("missing", finding.expected_pitch))
    )


def count_outcomes(
    findings: Sequence[Finding], trial: Pool, originals: Pool, subjects: Iterable[int]
) -> Counter:
    """Count each kind's `planted` and `found` differences, and `slip` and `false` findings.

    `originals` is `trial` before planting. A passage that is not planted is `false`, and also
    `confirmed` if the match files show it.
    """
    counts = Counter()
    for subject in subjects:
        own = [finding for finding in findings if (finding.recording or 0) == subject]
        truths = trial.truths[subject]
        for truth in truths:
            hits = [finding for finding in own if is_hit(finding, truth)]
            counts["planted", truth.kind] += 1
            counts["found", truth.kind] += bool(hits)
            counts["named", truth.kind] += any(hit.kind == truth.kind for hit in hits)
        for finding in own:
            if any(is_hit(finding, truth) for truth in truths):
                continue
            is_played = is_confirmed(finding, trial.performances, originals.performances)
            is_slip = is_played and finding.kind not in _PASSAGE_KINDS
            counts["slip" if is_slip else "false", finding.kind] += 1
            counts["confirmed", finding.kind] += is_played
    return counts


def print_row(title: str, counts: Counter) -> None:
    """Print recall / precision by kind. A confirmed slip counts neither for nor against."""
    cells = []
    for kinds in *([kind] for kind in KINDS), [*KINDS, "feature"]:
        planted, found, false = (
            sum(counts[outcome, kind] for kind in kinds)
            for outcome in ("planted", "found", "false")
        )
        precision = f"{found / (found + false):.0%}" if found + false else "–"
        cells.append(f"{found / planted:.0%} / {precision}")
    named, slips = (sum(counts[outcome, kind] for kind in KINDS) for outcome in ("named", "slip"))
    print(
        f"| {title} | {' | '.join(cells)} | {planted} | {named} of {found} | {slips} |", flush=True
    )


def evaluate_takes(pools: Iterable[Pool], trial_count: int, take_count: int) -> None:
    """Compare random sets of `take_count` recordings, with changes in two of them and in none."""
    totals = {name: Counter() for name in _SELECTIONS}
    unchanged_sets = {name: [] for name in _SELECTIONS}
    rng = np.random.default_rng(0)
    for pool in pools:
        count = len(pool.profiles) // 2
        for index in range(trial_count):
            # Every pianist's changes are used equally often.
            changed = (np.arange(_CHANGED_COUNT) + _CHANGED_COUNT * index) % count
            others = rng.permutation(np.setdiff1d(np.arange(count), changed))
            others = others[: take_count - _CHANGED_COUNT]
            originals = pool.select_columns([*changed, *others])
            for offset in (count, 0) if count > take_count or not index else (count,):
                trial = pool.select_columns([*(changed + offset), *others])
                comparison = compare_profiles(
                    trial.profiles, Alignment(trial.seconds), alpha=_ALPHA
                )
                for name, is_selected in _SELECTIONS.items():
                    findings = list(filter(is_selected, comparison.select_findings()))
                    counts = count_outcomes(findings, trial, originals, range(take_count))
                    if offset:
                        totals[name] += counts
                    else:
                        unchanged_sets[name].append(counts)
    for name, counts in totals.items():
        print_row(name, counts)
    for name, sets in unchanged_sets.items():
        print_alarms(f"a false note, {name}", sets, KINDS[:3])
    print_alarms("a listed passage", unchanged_sets["all listed"], _PASSAGE_KINDS)


def print_alarms(title: str, sets: Sequence[Counter], kinds: Sequence[str]) -> None:
    """Print how many of the unchanged `sets` have a `false` finding of one of `kinds`."""
    alarm_count = sum(any(counts["false", kind] for kind in kinds) for counts in sets)
    total = sum(sets, Counter())
    by_kind = ", ".join(f"{total['false', kind]} {kind}" for kind in kinds)
    confirmed_count = sum(total["confirmed", kind] for kind in kinds)
    print(
        f"Unchanged sets with {title}: {alarm_count} of {len(sets)} ({by_kind}); "
        f"the match files confirm {confirmed_count} findings"
    )


def count_hb_cpm_outcomes(differences: Sequence[dict], truths: Sequence[Truth]) -> Counter:
    """Count as `count_outcomes` does. `hb-cpm` names no kind, so a passage needs only its time."""

    def is_match(difference: dict, truth: Truth) -> bool:
        pitches = {truth.get_pitch(kind) for kind in ("added", "missing")} - {None}
        return (
            difference["start_seconds"] < truth.end_seconds + _HB_CPM_TOLERANCE_SECONDS
            and difference["end_seconds"] > truth.start_seconds - _HB_CPM_TOLERANCE_SECONDS
            and (not pitches or difference["bin"] in {pitch % 12 for pitch in pitches})
        )

    counts = Counter()
    for truth in truths:
        counts["planted", truth.kind] += 1
        counts["found", truth.kind] += any(is_match(item, truth) for item in differences)
    counts["false", "feature"] = sum(
        not any(is_match(item, truth) for truth in truths) for item in differences
    )
    return counts


def evaluate_groups(split: str, piece_names: Sequence[str]) -> None:
    """Compare two groups of pianists, of which the first shares one change of each kind."""
    group, totals = range(_GROUP_SIZES[0]), {"Permutation test": Counter(), "`hb-cpm`": Counter()}
    for seed, piece in enumerate(planting.load_pieces(split)):
        if piece_names and piece.name not in piece_names:
            continue
        changes = planting.draw_changes(piece, np.random.default_rng(seed))
        planted = [
            planting.plant_changes(performance, changes if index in group else [])
            for index, performance in enumerate(piece.performances[: sum(_GROUP_SIZES)])
        ]
        recordings = planting.render_recordings([performance for performance, _ in planted])
        trial = planting.build_pool(planted, recordings)
        comparison = compare_profiles(trial.profiles, Alignment(trial.seconds), group)
        totals["Permutation test"] += count_outcomes(
            comparison.select_findings(), trial, trial, [0]
        )
        classes = [int(index not in group) for index in range(len(recordings))]
        differences = align_with("hb-cpm", recordings, classes=classes).findings["differences"]
        totals["`hb-cpm`"] += count_hb_cpm_outcomes(differences[0], trial.truths[0])
    for title, counts in totals.items():
        print_row(title, counts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", choices=["takes", "rooms", "k265", "generated", "groups"])
    parser.add_argument("--split", choices=["development", "test"], default="test")
    parser.add_argument("--pieces", nargs="*", default=[], help="for groups; by default all")
    parser.add_argument("--takes", type=int, default=6, choices=range(3, 7), help="the set size")
    options = parser.parse_args()
    print(f"| Recall / precision | {' | '.join(KINDS)} | all | Planted | Kind right | Slips |")
    if options.experiment == "groups":
        evaluate_groups(options.split, options.pieces)
    elif options.experiment == "k265":
        evaluate_takes(generate_k265_pools(), 5, min(options.takes, 5))
    elif options.experiment == "generated":
        evaluate_takes(generate_take_pools(options.split), 3, options.takes)
    else:
        has_rooms = options.experiment == "rooms"
        pools = planting.generate_pools(options.split, has_rooms)
        evaluate_takes(pools, 3 if has_rooms else 6, options.takes)


if __name__ == "__main__":
    main()
