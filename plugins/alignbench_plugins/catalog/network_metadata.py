"""Metadata of the entrants and the feature that use the note network."""

TRAINED_ON = (
    *("demo", "vienna-tapes", "k265", "k265-scores"),
    "Vienna 4x22 pianists 1-11",
    "the Ballade and the Haydn of ASAP",
    "the makam song Akşam",
    "Garner's movements of the Bach Violin Dataset",
)
TUNING_OVERLAP = {
    **dict.fromkeys(
        ("vienna4x22", "vienna-recorded"), "tuned on these pieces, played by other pianists"
    ),
    "asap": "tuned on other pieces of this dataset",
    "origin:rendered": "tuned on this renderer",
}
DEVELOPMENT_OVERLAP = TUNING_OVERLAP | {
    "bach-violin": "tuned on another violinist of this dataset",
    "makam": "tuned on another song of this dataset",
    "effect:reverb": "a network trained on the same kind of simulated room",
    **dict.fromkeys(
        ("effect:noise", "effect:applause", "effect:band-limit"),
        "trained on similar noise and filters",
    ),
    "effect:instrument": "trained on SoundFont instruments, with the MIDI note-on as the onset",
}
VERSION = "3"
