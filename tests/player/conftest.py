"""Generated takes with a known alignment, and a client for the view's server."""

import json
import urllib.request
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

import alignbench
from alignbench.aligning.file_alignment import FileAlignment
from alignbench.aligning.label_transfer import report

_NAMES = [f"{index // 4 + 1}.{index % 4 + 1}" for index in range(36)]
# `build_opener` would also load the system's certificates.
_OPENER = urllib.request.OpenerDirector()
_OPENER.add_handler(urllib.request.HTTPHandler())


class Client:
    """Sends the page's requests to `server`."""

    def __init__(self, server):
        self.server, self.state = server, server.session.state

    def send_request(self, name, body=None, headers=(), base_url=None):
        content = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(
            (base_url or self.server.url) + name, content, dict(headers)
        )
        with _OPENER.open(request) as response:
            return response.status, response.read()

    def get_json(self, name):
        return json.loads(self.send_request(name)[1])

    def get_content(self):
        return self.get_json("view.json")["content"]

    def post_edit(self, action, **fields):
        """Return the error message, or `None` if the edit was applied."""
        body = {"action": action, "revision": self.server.session.revision} | fields
        return json.loads(self.send_request("edit", body)[1]).get("error")

    def get_label_id(self, recording, index):
        return self.state.list_labels(recording)[index][0]

    def get_seconds(self, recording):
        return np.array([label.seconds for _, label in self.state.list_labels(recording)])


@pytest.fixture(autouse=True)
def _skip_tempo_plot(monkeypatch):
    """The plot takes most of a save's time, and the tests of label transfer cover it."""
    monkeypatch.setattr(report, "_plot_tempo", lambda transfer, tempi, path: path.touch())


@pytest.fixture
def write_takes(music, working_directory):
    """A function that writes a.wav with labels, b.wav with `passes`, and their aligner `known`.

    The aligner's times in b.wav are wrong by `errors`, in seconds.
    """

    def write_files(passes=(range(36),), errors=0.0):
        events = np.concatenate(passes)
        a_seconds = music.generate_onsets(36)
        b_seconds = music.generate_onsets(len(events), seed=1, beat=0.45)
        music.write_recording(Path("a.wav"), a_seconds)
        music.write_recording(Path("b.wav"), b_seconds, notes=events)
        music.write_labels(Path("a.txt"), a_seconds, _NAMES)
        times = np.c_[a_seconds[events], b_seconds + errors]
        segments = [
            [*rows.tolist(), (rows[-1] + 0.2).tolist()]
            for rows in np.split(times, np.cumsum(list(map(len, passes)))[:-1])
        ]
        Path("known.py").write_text(
            "import alignbench\n\n@alignbench.entrant('known', kind='pairwise')\n"
            "def align_known(recordings, anchors=None):\n"
            f"    return alignbench.SegmentedAlignment.from_segments({segments})\n"
        )
        return SimpleNamespace(a=a_seconds, b=b_seconds, events=events, names=list(_NAMES))

    return write_files


@pytest.fixture
def write_map(working_directory):
    """A function that writes map.json from segments, over the WAV files with the given stems."""

    def write_file(segments, stems="ab"):
        paths = [Path(f"{stem}.wav") for stem in stems]
        alignment = FileAlignment.from_segments(
            segments,
            paths=paths,
            durations=np.array([soundfile.info(path).duration for path in paths]),
            problems={},
            aligner="test",
        )
        alignbench.save_alignment(alignment, "map.json")
        return "map.json"

    return write_file


@pytest.fixture
def start_view(working_directory):
    """A function that starts a view, by default of the files of `write_takes`."""
    with ExitStack() as stack:

        def start_server(paths=("a.wav", "b.wav"), labels="a.txt", algorithm="known", **options):
            plugins = ["known.py"] if algorithm == "known" else []
            server = alignbench.view(paths, labels, algorithm, plugins=plugins, **options)
            return Client(stack.enter_context(server))

        yield start_server
