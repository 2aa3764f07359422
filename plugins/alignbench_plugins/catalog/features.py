"""Registration of the features."""

from alignbench import Feature, hookimpl
from alignbench_plugins.catalog.network_metadata import VERSION

_THESIS_HOP_SECONDS = 1024 / 22_050


@hookimpl
def alignbench_features() -> list[Feature]:
    return [
        Feature(
            name="tuning",
            target="alignbench_plugins.notes.features:estimate_tuning",
            cacheable=True,
            summary="One value: cents from the nearest pitch of A = 440 Hz",
        ),
        Feature(
            name="pitch-onsets",
            target="alignbench_plugins.aligners.note_align.activations:compute_input_pitch_onsets",
            accepts=("audio", "score"),
            data_files=("../../notes/weights.npz",),
            cacheable=True,
            version=VERSION,
            summary="For each pitch, onset and sustain probabilities from a small neural network",
        ),
        Feature(
            name="pitch-timbre",
            target="alignbench_plugins.notes.contour:compute_pitch_timbre",
            cacheable=True,
            summary="Continuous pitch class (8 complex Fourier coefficients) and 13 MFCCs",
            citation="Camacho and Harris 2008, A sawtooth waveform inspired pitch estimator for "
            "speech and music, JASA",
        ),
        Feature(
            name="chroma",
            target="alignbench_plugins.features.chroma:compute_chroma",
            cacheable=True,
            summary="Pitch classes from an elliptic filterbank, as in Robertson's thesis",
            citation="Müller and Ewert 2011, Chroma Toolbox, ISMIR",
            params={"hop_seconds": _THESIS_HOP_SECONDS, "tuning_cents": 0.0},
        ),
        Feature(
            name="stft-chroma",
            target="alignbench_plugins.features.spectral:compute_stft_chroma",
            cacheable=True,
            summary="Pitch classes from a short-time Fourier transform",
            citation="Müller 2015, Fundamentals of Music Processing, section 3.1",
            params={"hop_seconds": _THESIS_HOP_SECONDS, "tuning_cents": 0.0},
        ),
        Feature(
            name="cens",
            target="alignbench_plugins.features.chroma:compute_cens",
            cacheable=True,
            summary="Quantised, smoothed chroma for coarse matching",
            citation="Müller, Kurth and Clausen 2005, Audio matching via chroma-based "
            "statistical features, ISMIR",
            params={"hop_seconds": 1.0, "smooth_frames": 41, "tuning_cents": 0.0},
        ),
        Feature(
            name="match",
            target="alignbench_plugins.features.spectral:compute_match_feature",
            cacheable=True,
            summary="Rises of power in 84 linear and semitone bands",
            citation="Dixon and Widmer 2005, MATCH: a music alignment tool chest, ISMIR",
            params={"hop_seconds": 0.02, "relative": False},
        ),
        Feature(
            name="dlnco",
            target="alignbench_plugins.features.dlnco:compute_dlnco",
            cacheable=True,
            summary="Decaying, locally normalised chroma onsets",
            citation="Ewert, Müller and Grosche 2009, High resolution audio synchronization "
            "using chroma onset features, ICASSP",
            params={"hop_seconds": 0.02, "tuning_cents": 0.0},
        ),
    ]
