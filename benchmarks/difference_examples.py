"""Training data for the note classifier: development performances with many planted notes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from alignbench import Alignment
from alignbench.core.corpus import Performance
from alignbench.differences.note_classifier import NOTE_KINDS
from alignbench.differences.note_context import measure_contexts
from alignbench.differences.note_evidence import NoteEvidence, collect_note_evidence
from alignbench.differences.profile import PITCHES
from alignbench.differences.timeline import build_timeline
from alignbench_datasets.effects.recorded_sounds import add_room
from alignbench_datasets.synthesis.rendered_audio import Instrument
from benchmarks import planted_differences as planting
from benchmarks.planted_differences import Change, Pool
from benchmarks.played_differences import VELOCITY_RATIO

UNLABELLED = -1

_DUPLICATE_SECONDS = 0.3
_NOTES_PER_CHANGE = 7
_KIND_PROBABILITIES = {
    "wrong": 0.2,
    "missing": 0.3,
    "added": 0.24,
    "accented": 0.1,
    "displaced": 0.16,
}
_INTERVALS = np.outer([-1, 1], [1, 1, 1, 1, 2, 2, 2, 2, 3, 4, 5, 7]).ravel()
_ACCENT_DECIBELS = -8, 6
_DISPLACEMENT_SECONDS = 0.05, 0.35
_TRANSPOSITIONS = -3, -2, -1, 1, 2, 3
_MIN_SPEED_EXPONENT = 0.5
"""In a fast pool, each pianist has the pool's speed to a random power from this to 1."""
_MAX_SPEEDS = {
    "Chopin_op10_no3": 4,
    "Chopin_op38": 4,
    "Mozart_K331_1st-mov": 4,
    "Schubert_D783_no15": 2,
}


def draw_dense_changes(performance: Performance, rng: np.random.Generator) -> list[Change]:
    """Return one change for every `_NOTES_PER_CHANGE` score notes of `performance`."""
    notes, changes = performance.notes[performance.notes["score_id"] != ""], []
    for section in np.array_split(notes, len(notes) // _NOTES_PER_CHANGE):
        note = rng.choice(section)
        kind = str(rng.choice(list(_KIND_PROBABILITIES), p=list(_KIND_PROBABILITIES.values())))
        chord = notes["pitch"][np.abs(notes["onset_sec"] - note["onset_sec"]) < 0.15]
        if kind == "accented":
            amount = rng.uniform(*_ACCENT_DECIBELS)
        elif kind == "displaced":
            amount = rng.choice([-1, 1]) * np.exp(rng.uniform(*np.log(_DISPLACEMENT_SECONDS)))
        else:
            amount = rng.choice(_INTERVALS[~np.isin(note["pitch"] + _INTERVALS, chord)])
        changes.append(Change(kind, note["score_id"], amount))
    return changes


def _adapt_performance(
    performance: Performance, instrument: Instrument, semitones: int, speed: float
) -> Performance:
    notes, played = performance.notes.copy(), performance.audio.notes
    notes["pitch"] += semitones
    notes["onset_sec"] /= speed
    played = played._replace(
        start_seconds=played.start_seconds / speed,
        end_seconds=played.end_seconds / speed,
        pitch=played.pitch + semitones,
    )
    audio = replace(performance.audio, notes=played, instrument=instrument)
    return replace(performance, notes=notes, audio=audio)


def generate_training_pools(soundfont: str) -> Iterator[tuple[int, Pool]]:
    """Yield each piece's index with five transposed pools, in which every pianist is changed.

    The pools are dry on the default piano; in one room on the piano of `soundfont`; in different
    rooms on both pianos; and, because the pieces have no fast passages, faster on each piano
    by different factors.
    """
    default, other = Instrument.from_name(), Instrument.from_name(soundfont=soundfont)
    for piece_index, piece in enumerate(planting.load_pieces("development")):
        rng = np.random.default_rng(piece_index)
        order = rng.permutation(len(piece.performances))
        fast = _MAX_SPEEDS[piece.name]
        for speed, conditions in (
            (1, [(index, default, None) for index in order]),
            (1, [(index, other, piece_index) for index in order[:5]]),
            (1, [(index, (default, other)[index % 2], rng.integers(4)) for index in order[5:]]),
            (fast, [(index, default, None) for index in order[:6]]),
            (0.75 * fast, [(index, other, None) for index in order[6:]]),
        ):
            semitones, planted, heard = rng.choice(_TRANSPOSITIONS), [], []
            for index, instrument, room in conditions:
                source = piece.performances[index]
                own_speed = speed ** rng.uniform(_MIN_SPEED_EXPONENT, 1) if speed > 1 else 1
                changed, truths = planting.plant_changes(
                    _adapt_performance(source, instrument, semitones, own_speed),
                    draw_dense_changes(source, rng),
                )
                planted.append((changed, truths))
                if room is not None:
                    changed = add_room(changed, 0, split="development", index=int(room))
                heard.append(changed)
            yield piece_index, planting.build_pool(planted, planting.render_recordings(heard))


class LabelledCandidates(NamedTuple):
    """The candidates of a pool of K recordings."""

    values: np.ndarray
    """`(K, N, M)` measures."""
    evidence: NoteEvidence
    labels: np.ndarray
    """`(K, N)`: 0 for no difference, 1 + an index of `NOTE_KINDS`, or `UNLABELLED`."""


def label_candidates(pool: Pool) -> LabelledCandidates:
    """Label planted notes. The pianists' own slips and duplicate candidates are `UNLABELLED`."""
    timeline = build_timeline(Alignment(pool.seconds))
    evidence = collect_note_evidence(pool.profiles, timeline)
    pitches, seconds = PITCHES[evidence.pitch_indices], timeline.seconds[evidence.steps].T
    labels = np.zeros(seconds.shape, int)
    labels[_find_slips(pool.performances, seconds, pitches) | np.isnan(seconds)] = UNLABELLED
    for subject, truths in enumerate(pool.truths):
        for truth, (index, kind) in product(truths, enumerate(NOTE_KINDS)):
            distances = np.abs(seconds[subject] - truth.start_seconds)
            distances[(pitches != truth.get_pitch(kind)) | np.isnan(distances)] = np.inf
            if distances.min() < planting.NOTE_TOLERANCE_SECONDS:
                labels[subject, distances < _DUPLICATE_SECONDS] = UNLABELLED
                labels[subject, distances.argmin()] = 1 + index
    values = measure_contexts(pool.profiles, timeline, evidence)
    return LabelledCandidates(values, evidence, labels)


def _find_slips(
    performances: Sequence[Performance], seconds: np.ndarray, pitches: np.ndarray
) -> np.ndarray:
    """Return the `(K, N)` mask of candidates at an insertion, an omission or an inaudible note."""
    score_ids = np.unique(np.concatenate([item.notes["score_id"] for item in performances]))
    velocities = np.zeros((len(performances), len(score_ids)))
    nearest = np.full(seconds.shape, -1)  # the index in score_ids of each recording's note
    for index, notes in enumerate(item.notes for item in performances):
        columns = np.searchsorted(score_ids, notes["score_id"])
        velocities[index, columns] = notes["velocity"]
        distances = np.abs(notes["onset_sec"] - seconds[index, :, None])
        distances[notes["pitch"] != pitches[:, None]] = np.inf
        is_near = distances.min(axis=1) < planting.NOTE_TOLERANCE_SECONDS
        nearest[index, is_near] = columns[distances.argmin(axis=1)[is_near]]
    usual = np.median(velocities, axis=0)
    is_slip = (velocities > VELOCITY_RATIO * usual) | (usual > VELOCITY_RATIO * velocities)
    is_slip[:, score_ids == ""] = False
    is_insertion = (nearest >= 0) & (score_ids[nearest] == "")
    return is_insertion | (is_slip[:, nearest] & (nearest >= 0)).any(axis=1)
