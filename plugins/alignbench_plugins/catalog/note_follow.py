"""Registration of the entrant `note-follow`."""

from alignbench import Entrant, hookimpl
from alignbench_plugins.catalog.citation import SOFTWARE_CITATION
from alignbench_plugins.catalog.network_metadata import DEVELOPMENT_OVERLAP, TRAINED_ON


@hookimpl
def alignbench_entrants() -> list[Entrant]:
    return [
        Entrant(
            name="note-follow",
            kind="following",
            target="alignbench_plugins.followers.note_follow.entrant:NoteFollower",
            version="2",
            cacheable=True,
            summary="Follows note onsets and tempo, and recovers from jumps: the default",
            citation=SOFTWARE_CITATION,
            trained_on=TRAINED_ON,
            development_overlap=DEVELOPMENT_OVERLAP,
            data_files=("../../notes/causal/weights.npz",),
        )
    ]
