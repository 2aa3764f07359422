"""Detecting labels that contradict the pairing of events by order."""

from collections import Counter
from collections.abc import Sequence

from alignbench.core.errors import InputError
from alignbench.io.labels.events import Event, Labels

_MIN_SHARED_FRACTION = 0.8
_MAX_COMMENT_FRACTION, _MAX_TOTAL_COMMENT_FRACTION = 0.05, 0.1
_PLACEHOLDERS = ("New Point", "bR")  # Sonic Visualiser's default; ASAP's beat of unknown position


def validate_label_order(files: Sequence[Labels], columns: Sequence[Sequence[Event]]) -> None:
    """Raise `InputError` if two of `files` use the same labels in different sequences.

    `columns` has the paired events of each file. The file that is named departs from the majority.
    """
    sequences = [_list_compared_labels(events) for events in columns]
    references: list[int] = []
    for sequence, _ in Counter(sequences).most_common():
        index = sequences.index(sequence)
        reference = next(
            (other for other in references if _find_shared_labels(sequence, sequences[other])), None
        )
        if reference is None:
            references.append(index)
            continue
        shared_labels = _find_shared_labels(sequence, sequences[reference])
        for row, (label, expected) in enumerate(zip(sequence, sequences[reference], strict=True)):
            if label != expected and {label, expected} <= shared_labels:
                event, expected_event = columns[index][row], columns[reference][row]
                raise InputError(
                    f"the label {event.label!r} would be paired by order with "
                    f"{expected_event.label!r} at {expected_event.location} of "
                    f"{files[reference].path.name}. Correct the labels, look for a missing or "
                    "extra event before this one, or remove the labels to pair by order alone.",
                    path=files[index].path,
                    location=event.location,
                )


def _list_compared_labels(events: Sequence[Event]) -> tuple[str, ...]:
    """Return the labels of `events`, with an empty string for each placeholder and comment.

    Rare labels are comments unless they add up to much of the file, as lyrics and chord names do.
    """
    labels = [
        "" if event.label.partition(",")[0] in _PLACEHOLDERS else event.label for event in events
    ]
    counts = Counter(labels)
    comments = {
        label
        for label, count in counts.items()
        if label and count < _MAX_COMMENT_FRACTION * len(labels)
    }
    if sum(counts[label] for label in comments) > _MAX_TOTAL_COMMENT_FRACTION * len(labels):
        return tuple(labels)
    return tuple("" if label in comments else label for label in labels)


def _find_shared_labels(first: Sequence[str], second: Sequence[str]) -> set[str]:
    """Return the labels of both sequences, or none if most events have another label or none."""
    shared_labels = set(first) & set(second) - {""}
    pairs = [pair for pair in zip(first, second, strict=True) if all(pair)]
    shared_count = sum(map(shared_labels.issuperset, pairs))
    is_shared = 2 * len(pairs) > len(first) and shared_count > _MIN_SHARED_FRACTION * len(pairs)
    return shared_labels if is_shared else set()
