"""Fit `alignbench differences`' note classifier and its null distribution on pianists 1-11.

Run `python -m benchmarks.difference_weights FluidR3_GM.sf2` after any change to `pitch-onsets`. It
needs the vienna4x22 and rooms datasets, and overwrites the package's weights.
"""

import argparse
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from alignbench.differences.note_classifier import (
    NOTE_KINDS,
    WEIGHTS_FILE,
    compute_log_odds,
    generate_predictors,
)
from alignbench.differences.note_scores import NoteScores, score_notes
from benchmarks.difference_examples import generate_training_pools, label_candidates
from benchmarks.difference_training import fit_network, sample_examples
from benchmarks.planted_differences import Pool, generate_pools

_SET_SIZE = 6
_TAIL_COUNT_PER_SET = 1.5
"""The number of each kind's strongest false notes to which the null distribution is fitted."""


def fit_networks(pools: Iterable[tuple[int, Pool]]) -> list[dict[str, np.ndarray]]:
    """Return, for each piece index in `pools`, a network that is fitted to the other pieces."""
    rng = np.random.default_rng(0)
    examples = [(index, sample_examples(label_candidates(pool), rng)) for index, pool in pools]
    return [
        fit_network([rows for index, rows in examples if index != held_out], rng)
        for held_out in sorted({index for index, _ in examples})
    ]


def score_false_notes(pool: Pool, network: Mapping[str, np.ndarray]) -> Iterable[NoteScores]:
    """Yield the scores of sets of unchanged performances, with NaN at the pianists' own slips."""
    count = len(pool.profiles) // 2
    order = np.random.default_rng(0).permutation(count)
    for columns in np.resize(order, (-(-count // _SET_SIZE), _SET_SIZE)):
        values, evidence, labels = label_candidates(pool.select_columns(columns))
        predictors = generate_predictors(values, evidence.pitch_indices)
        scores = score_notes(np.array([compute_log_odds(x, network) for x in predictors]), evidence)
        scores.strengths[labels != 0] = np.nan
        yield scores


def fit_null(sets: Sequence[NoteScores]) -> dict[str, np.ndarray]:
    """Return the maximum-likelihood exponential tail of each kind's strengths in `sets`."""
    tail_count, rates, scales = round(_TAIL_COUNT_PER_SET * len(sets)), [], []
    for index in range(len(NOTE_KINDS)):
        strengths = np.concatenate([item.strengths[item.kind_indices == index] for item in sets])
        threshold, *tail = np.sort(strengths[np.isfinite(strengths)])[-tail_count - 1 :]
        scales.append(np.mean(tail) - threshold)
        rate = tail_count / sum(item.exposures[index] for item in sets)
        rates.append(rate * np.exp(threshold / scales[-1]))
    return {"rates": np.array(rates), "scales": np.array(scales)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("soundfont", help="a General MIDI SoundFont, as a second piano")
    networks = fit_networks(generate_training_pools(parser.parse_args().soundfont))
    # Each piece is scored by the network that has not seen it, as users' pieces are.
    null = fit_null(
        [
            scores
            for has_rooms in (False, True)
            for pool, network in zip(
                generate_pools("development", has_rooms), networks, strict=True
            )
            for scores in score_false_notes(pool, network)
        ]
    )
    weights = {name: np.concatenate([item[name] for item in networks]) for name in networks[0]}
    np.savez(WEIGHTS_FILE, **weights, **null)
    print(f"Wrote {WEIGHTS_FILE}. Null distribution: {null}")


if __name__ == "__main__":
    main()
