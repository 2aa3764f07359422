"""`SegmentedAlignment`: an alignment with repeats or reordered sections."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self, get_args

import numpy as np
from numpy.typing import ArrayLike

from alignbench.core.alignment import Alignment
from alignbench.core.alignment_validation import (
    InvalidAlignment,
    check_value_count,
    convert_to_floats,
)
from alignbench.core.monotonic_part import select_monotonic_part

MAX_SEGMENTS = 10_000

AxisUnit = Literal["seconds", "quarters"]
AxisRole = Literal["performance", "score"]


@dataclass(frozen=True)
class Axis:
    """The meaning of one input's times. `quarters` count from the start, with repeats unfolded."""

    unit: AxisUnit = "seconds"
    role: AxisRole = "performance"

    def __post_init__(self) -> None:
        for name, choices in ("unit", get_args(AxisUnit)), ("role", get_args(AxisRole)):
            if (value := getattr(self, name)) not in choices:
                raise InvalidAlignment(f"Axis {name}={value!r} must be one of {choices}.")


@dataclass(frozen=True, eq=False, kw_only=True)
class SegmentedAlignment(Alignment):
    """Monotonic segments over K inputs, in which a time may have several counterparts.

    `seconds`, `confidence` and `transfer` are those of the best monotonic part. `from_segments`
    selects that part; an aligner that has its own passes it to the constructor.
    """

    segments: Sequence[Alignment] = ()
    """Each with at least one row, and all or none with confidence. By default, `seconds` alone."""
    axes: Sequence[Axis] = ()
    """One per input. By default, a performance in seconds."""
    anchors: np.ndarray | None = None
    """The times that were known to correspond, shape `(m, K)`, with NaN where unknown."""

    def __post_init__(self) -> None:
        super().__post_init__()
        input_count = self.seconds.shape[1]
        segments = _validate_segments(
            list(self.segments) or [Alignment(self.seconds, self.confidence)]
        )
        axes = tuple(self.axes) or (Axis(),) * input_count
        if (column_count := segments[0].seconds.shape[1]) != input_count:
            raise InvalidAlignment(
                f"The segments have {column_count} columns, but seconds has {input_count}."
            )
        if len(axes) != input_count or not all(isinstance(axis, Axis) for axis in axes):
            raise InvalidAlignment(f"axes must be {input_count} Axis objects; got {axes!r:.80}.")
        object.__setattr__(self, "segments", segments)
        object.__setattr__(self, "axes", axes)
        if self.anchors is not None:
            anchors = convert_to_floats(self.anchors, "anchors")
            if anchors.shape[1:] != (input_count,) or np.isinf(anchors).any():
                raise InvalidAlignment(
                    f"anchors must have shape (m, {input_count}) and no infinity; "
                    f"got shape {anchors.shape}."
                )
            object.__setattr__(self, "anchors", anchors)

    @classmethod
    def from_segments(cls, segments: Iterable[Alignment | ArrayLike], **fields: Any) -> Self:
        """Create an alignment whose monotonic part is the longest chain of `segments`.

        Args:
            segments: `Alignment` objects or times of shape `(n, K)`, in any order.
            fields: Any of `findings`, `axes` and `anchors`.
        """
        valid_segments = _validate_segments(list(segments))
        part = select_monotonic_part(valid_segments)
        return cls(part.seconds, part.confidence, segments=valid_segments, **fields)

    def transfer_all(
        self, times: ArrayLike, source: int = 0, target: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        """Map `times` from input index `source` to all their counterparts in input index `target`.

        Each segment maps the times within its range, as `transfer` does. Only a time before or
        after all segments is clamped.

        Returns:
            `(query_index, target_time)`: one element per distinct counterpart, sorted by both.
            `query_index` refers to the flattened `times`, and omits those without a counterpart.
        """
        columns = [segment.seconds[:, source] for segment in self.segments]
        starts = np.array([np.fmin.reduce(column) for column in columns])
        ends = np.array([np.fmax.reduce(column) for column in columns])
        queries = np.clip(np.ravel(times), np.fmin.reduce(starts), np.fmax.reduce(ends))
        pairs = [np.empty((0, 2))]
        for segment, start, end in zip(self.segments, starts, ends, strict=True):
            if len(indices := np.flatnonzero((start <= queries) & (queries <= end))):
                mapped = segment.transfer(queries[indices], source, target)
                pairs.append(np.column_stack([indices, mapped])[~np.isnan(mapped)])
        query_indices, target_times = np.unique(np.vstack(pairs), axis=0).T
        return query_indices.astype(int), target_times


def _validate_segments(values: Sequence[Any]) -> tuple[Alignment, ...]:
    if not 1 <= len(values) <= MAX_SEGMENTS:
        raise InvalidAlignment(
            f"An alignment needs from 1 to {MAX_SEGMENTS:,} segments; got {len(values):,}."
        )
    segments: list[Alignment] = []
    for index, value in enumerate(values):
        try:
            segments.append(value if isinstance(value, Alignment) else Alignment(value))
        except InvalidAlignment as error:
            raise InvalidAlignment(f"Segment {index}: {error}") from None
        shape, column_count = segments[-1].seconds.shape, segments[0].seconds.shape[1]
        if not all(shape) or shape[1] != column_count:
            raise InvalidAlignment(
                f"Segment {index} has shape {shape}; expected (n, {column_count}) with n >= 1."
            )
    if len({segment.confidence is None for segment in segments}) > 1:
        raise InvalidAlignment("Either every segment or no segment must have confidence.")
    check_value_count(sum(segment.seconds.size for segment in segments))
    return tuple(segments)


def convert_to_arrays(alignment: Alignment) -> dict[str, np.ndarray]:
    """Return the arrays of a prediction: `seconds`, any `confidence`, and any `segment_*`."""
    arrays = {"seconds": alignment.seconds}
    if alignment.confidence is not None:
        arrays["confidence"] = alignment.confidence
    if isinstance(alignment, SegmentedAlignment):
        segments = [
            convert_to_arrays(Alignment(s.seconds, s.confidence)) for s in alignment.segments
        ]
        for name in segments[0]:
            arrays[f"segment_{name}"] = np.concatenate([segment[name] for segment in segments])
        arrays["segment_lengths"] = np.array([len(segment["seconds"]) for segment in segments])
    return arrays


def convert_from_arrays(
    arrays: Mapping[str, np.ndarray], findings: Mapping[str, Any] | None = None
) -> Alignment:
    """Invert `convert_to_arrays`."""
    fields = arrays["seconds"], arrays.get("confidence"), findings or {}
    if "segment_lengths" not in arrays:
        return Alignment(*fields)
    lengths, confidence = arrays["segment_lengths"], arrays.get("segment_confidence")
    segments = [
        Alignment(arrays["segment_seconds"][rows], None if confidence is None else confidence[rows])
        for rows in map(slice, np.cumsum(lengths) - lengths, np.cumsum(lengths), strict=True)
    ]
    return SegmentedAlignment(*fields, segments=segments)


def get_segments(alignment: Alignment) -> Sequence[Alignment]:
    """Return the segments of `alignment`; a plain `Alignment` is one segment."""
    return alignment.segments if isinstance(alignment, SegmentedAlignment) else (alignment,)


def list_further_segments(alignment: Alignment) -> list[Alignment]:
    """Return the segments of `alignment` that differ from its monotonic part."""
    return [
        segment
        for segment in get_segments(alignment)
        if not np.array_equal(segment.seconds, alignment.seconds, equal_nan=True)
    ]
