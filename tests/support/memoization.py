"""Fixtures for modules that transfer the same labels many times to test the handling of files."""

import copy

import pytest

lazy from alignbench import Registry, digest
lazy from alignbench.aligning import align_files, invocation
lazy from alignbench.aligning.label_transfer import pair_structure, report


@pytest.fixture(scope="module")
def memoized_aligners():
    """Run a built-in aligner once for each input."""
    alignments = {}

    def call_memoized(config, recordings, anchors):
        if Registry.installed().entrants.get(config.entrant.name) is not config.entrant:
            return invocation.call_aligner(config, recordings, anchors)
        key = digest(config.label, [recording.key for recording in recordings], anchors)
        if key not in alignments:
            alignments[key] = invocation.call_aligner(config, recordings, anchors)
        return copy.deepcopy(alignments[key])

    with pytest.MonkeyPatch.context() as patch:
        for module in align_files, pair_structure:
            patch.setattr(module, "call_aligner", call_memoized)
        yield


@pytest.fixture(scope="module")
def memoized_tempo_plots():
    """Draw the tempo plot of a transfer once for each input."""
    plot_tempo, contents = report._plot_tempo, {}

    def plot_memoized(transfer, tempi, path):
        names = [transfer.alignment.names[index] for index in transfer.recordings]
        key = digest(tempi, names, transfer.labels, report.get_tempo_unit(transfer))
        if key not in contents:
            plot_tempo(transfer, tempi, path)
            contents[key] = path.read_bytes()
        path.write_bytes(contents[key])

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(report, "_plot_tempo", plot_memoized)
        yield
