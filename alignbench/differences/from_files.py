"""`compare_files`: aligning users' recordings, comparing them and naming their bars."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from alignbench.aligning.align_files import align_input_files, find_score_index
from alignbench.aligning.file_alignment import FileAlignment
from alignbench.aligning.input_files import InputFiles
from alignbench.aligning.label_transfer.transfer import LabelFile, transfer_labels
from alignbench.core.alignment import Alignment
from alignbench.core.concurrency import map_parallel
from alignbench.core.errors import InputError
from alignbench.core.path_types import StrPath
from alignbench.core.segmented_alignment import SegmentedAlignment
from alignbench.differences import feature_comparison
from alignbench.differences.comparison import compare_profiles
from alignbench.differences.detection import find_differences, validate_design
from alignbench.differences.file_comparison import FileComparison
from alignbench.differences.landmarks import Landmarks, list_landmarks
from alignbench.differences.profile import measure_profile
from alignbench.io.audio.file_audio import FileAudio
from alignbench.io.notation.reader import NOTATION_SUFFIXES


def compare_files(
    paths: Iterable[StrPath],
    first_group: Sequence[int] | None = None,
    *,
    labels: StrPath | Sequence[LabelFile] | Mapping[StrPath, StrPath] = (),
    algorithm: str | None = None,
    feature: str | None = None,
    alpha: float = 0.05,
    window_seconds: float = 0.25,
    permutations: int = 9999,
    seed: int = 0,
    plugins: Iterable[StrPath] = (),
    time_columns: str | None = None,
    time_unit: str | None = None,
    tier: str | None = None,
) -> FileComparison:
    """Align recordings, and find where their notes, loudness and local tempo differ.

    Args:
        paths: Two or more audio files, and at most one MusicXML or MIDI score for bar numbers.
        first_group: The indices in `paths` of one group, to compare with the other recordings.
            By default each recording is compared with the rest.
        labels: Label files, as for `transfer_labels`, to name the locations instead of a score.
        algorithm: The aligner of the recordings, as for `align`.
        feature: A registered feature to compare instead, with `find_differences`.
        alpha: The probability of any false significant finding. Without groups, notes are also
            listed up to this false discovery rate.
        window_seconds: The window for `feature`.
        permutations: The number of random relabellings of two groups.
        seed: The seed of the relabellings.
        plugins: Plugin files to load.
        time_columns: As for `transfer_labels`.
        time_unit: As for `transfer_labels`.
        tier: As for `transfer_labels`.

    Raises:
        InputError: An argument is invalid, or fewer than two files are readable.
        NoMatch: No two recordings contain the same music, or none matches the score.
    """
    audio_paths, plugin_paths = list(map(Path, paths)), list(map(Path, plugins))
    _validate_paths(audio_paths, has_labels=bool(labels))
    score_index = find_score_index(audio_paths)
    score_path = None if score_index is None else audio_paths.pop(score_index)
    if first_group is not None and score_index is not None:
        first_group = [i - (i > score_index) for i in first_group if i != score_index]
    test_options = alpha, window_seconds, permutations
    validate_design(len(audio_paths), first_group, *test_options, needs_test=bool(feature))
    files = InputFiles(map(FileAudio, audio_paths), plugin_paths)
    feature_spec = files.registry.features[feature] if feature else None

    landmarks: dict[int, Landmarks] = {}
    if labels:
        transfer = transfer_labels(
            audio_paths,
            labels,
            algorithm,
            plugins=plugin_paths,
            time_columns=time_columns,
            time_unit=time_unit,
            tier=tier,
        )
        alignment, landmarks = transfer.alignment, list_landmarks(transfer)
    else:
        if score_path:
            landmarks = list_landmarks(transfer_labels([*audio_paths, score_path]))
        alignment = align_input_files(files, algorithm)

    columns = [column for column in range(len(audio_paths)) if column not in alignment.problems]
    problems = list(alignment.problems.values())
    if first_group is not None:
        first_group = [index for index, column in enumerate(columns) if column in first_group]
        if len(first_group) in (0, len(columns)):
            raise InputError("\n".join([*problems, "One group has no usable recording."]))
    zeros = [0] * len(audio_paths)
    cents, shifts = (
        [value or 0 for value in alignment.findings.get(name, zeros)]
        for name in ("tuning_cents", "key_shift_semitones")
    )
    shifts = [shift - shifts[columns[0]] for shift in shifts]
    selected = _select_columns(alignment, columns)
    differences, bin_names = None, list[str]()
    if feature_spec:
        features = map_parallel(
            lambda column: feature_comparison.compute_feature(
                files.recordings[column], feature_spec, float(cents[column]), shifts[column]
            ),
            columns,
        )
        differences = find_differences(
            features,
            selected,
            first_group,
            alpha=alpha,
            window_seconds=window_seconds,
            permutations=permutations,
            seed=seed,
        )
        comparison = feature_comparison.convert_regions(differences, first_group)
        bin_names += feature_comparison.list_bin_names(
            feature_spec, differences.statistics.shape[2]
        )
    else:
        profiles = map_parallel(
            lambda column: measure_profile(files.recordings[column], shifts[column]), columns
        )
        comparison = compare_profiles(
            profiles, selected, first_group, alpha=alpha, permutations=permutations, seed=seed
        )
    return FileComparison(
        comparison=comparison,
        paths=[audio_paths[column] for column in columns],
        names=[alignment.names[column] for column in columns],
        problems=problems,
        landmarks=[landmarks.get(column) for column in columns],
        feature_differences=differences,
        bin_names=bin_names,
    )


def _validate_paths(paths: Sequence[Path], has_labels: bool) -> None:
    resolved_paths = set()
    for path in paths:
        if path.resolve() in resolved_paths:
            raise InputError("the file is given twice; recordings must be distinct.", path=path)
        resolved_paths.add(path.resolve())
    score_paths = [path for path in paths if path.suffix.lower() in NOTATION_SUFFIXES]
    if len(score_paths) > 1:
        raise InputError(
            f"Give audio files and at most one score or MIDI file; got {len(score_paths)}."
        )
    if score_paths and has_labels:
        raise InputError("a score supplies the bars. Omit it or --labels.", path=score_paths[0])


def _select_columns(alignment: FileAlignment, columns: list[int]) -> SegmentedAlignment:
    segments = [Alignment(segment.seconds[:, columns]) for segment in alignment.segments]
    return SegmentedAlignment(alignment.seconds[:, columns], segments=segments)
