"""Unfolding, against forms whose playing order is known by construction."""

import random
from itertools import pairwise

import pytest

from alignbench.aligning.scores.beats import list_beats
from alignbench.io.notation import read_notation
from alignbench.io.score_file import read_score
from tests.support.musicxml import (
    CODA_SIGN,
    FINAL_BARLINE,
    FORWARD,
    SEGNO_SIGN,
    build_ending,
    build_note,
    build_repeat,
    build_words,
    write_musicxml,
)


class RandomForm:
    """Writes bars from a grammar. Each method returns the orders with and without repeats."""

    def __init__(self, seed):
        self.rng, self.bars = random.Random(seed), []

    def add_bars(self):
        start = len(self.bars)
        self.bars += [build_note() for _ in range(self.rng.randint(1, 3))]
        return list(range(start, len(self.bars)))

    def add_passage(self, depth=2):
        repeated = self.add_bars()
        single = repeated.copy()
        for _ in range(self.rng.randint(0, depth)):
            section_repeated, section_single = self.add_section(depth - 1)
            repeated, single = repeated + section_repeated, single + section_single
        closing = self.add_bars()
        return repeated + closing, single + closing

    def add_section(self, depth):
        repeated, single = self.add_passage(depth)
        self.bars[single[0]] = FORWARD + self.bars[single[0]]
        if self.rng.random() < 0.5:
            times = self.rng.choice([None, 2, 3])
            self.bars[-1] += build_repeat(times)
            return repeated * (times or 2), single
        groups = self.rng.choice([["1", "2"], ["1, 2", "3"], ["1", "2", "3"], ["1, 3", "2", "4"]])
        ending_by_pass = {}
        for numbers in groups:
            ending, is_last = self.add_bars(), numbers == groups[-1]
            self.bars[ending[0]] = build_ending(numbers) + self.bars[ending[0]]
            if self.rng.random() < 0.8:
                stop_bar = self.rng.choice([ending[0], ending[-1]])
                self.bars[stop_bar] += build_ending(numbers, "discontinue" if is_last else "stop")
            if not is_last:
                self.bars[-1] += build_repeat()
            ending_by_pass |= dict.fromkeys(numbers.split(", "), ending)
        order = [bar for _, bars in sorted(ending_by_pass.items()) for bar in repeated + bars]
        return order, single + ending

    def add_movement(self):
        """Return the playing orders of an introduction, A, B, a jump to A, and a Fine or coda."""
        rng, bars = self.rng, self.bars
        has_segno, has_coda, has_sound, takes_repeats = (rng.random() < 0.5 for _ in range(4))
        introduction = self.add_passage() if has_segno else ([], [])
        first, second = self.add_passage(), self.add_passage()
        if has_segno:
            sign = '<sound segno="x1"/>' if has_sound else SEGNO_SIGN
            bars[first[0][0]] = sign + bars[first[0][0]]
        words = ("D.S." if has_segno else "D.C.") + (" al Coda" if has_coda else " al Fine")
        bars[-1] += build_words(words + (" con rep." if takes_repeats else ""))
        if has_sound:
            bars[-1] += '<sound dalsegno="x1"/>' if has_segno else '<sound dacapo="yes"/>'
        coda = self.add_passage() if has_coda else ([], [])
        if has_coda:
            departures = [CODA_SIGN, build_words("To Coda"), '<sound tocoda="c"/>']
            bars[first[0][-1]] += rng.choice(departures)
            bars[coda[0][0]] = rng.choice([CODA_SIGN, '<sound coda="c"/>']) + bars[coda[0][0]]
        else:
            bars[first[0][-1]] += rng.choice([build_words("Fine"), '<sound fine="yes"/>'])
        return (
            introduction[0] + first[0] + second[0] + first[not takes_repeats] + coda[0],
            introduction[1] + first[1] + second[1] + first[1] + coda[1],
        )


def assert_order(path, expected, **options):
    notation = read_notation(path, **options)
    assert notation.bars["written_index"].tolist() == expected
    assert notation.notes["bar_index"].tolist() == sorted(2 * list(range(len(expected))))
    assert all(after in notation.written.successors[before] for before, after in pairwise(expected))
    assert expected[-1] in notation.written.final_bars


def write_duet(directory, bars, numbers=None):
    return write_musicxml(directory, [build_note()] * len(bars), bars, numbers=numbers)


@pytest.mark.parametrize("movement_count", [0, 1, 2])
def test_read_notation_unfolds_random_forms(tmp_path, movement_count):
    for seed in range(40):
        form, numbers = RandomForm(seed), []
        repeated, single = ([], []) if movement_count else form.add_passage(3)
        for _ in range(movement_count):
            orders = form.add_movement()
            repeated, single = repeated + orders[0], single + orders[1]
            form.bars[-1] += FINAL_BARLINE
            numbers += range(1, len(form.bars) - len(numbers) + 1)
        path = write_duet(tmp_path, form.bars, numbers)
        assert_order(path, repeated)
        assert_order(path, single, repeats=False)


@pytest.mark.parametrize(
    ("marks", "expected"),
    [
        ([build_repeat(3), build_repeat()], "00011"),
        ([build_words("3x") + build_repeat(), ""], "0001"),
        (["", build_ending("1") + build_repeat(), ""], "0102"),
        ([build_repeat(), build_words("Fine"), build_words("D.C. al Fine")], "001201"),
        (
            [build_repeat(extra='after-jump="yes"'), build_words("Fine"), build_words("D.C.")],
            "0012001",
        ),
        (["", build_words("Fine"), FORWARD + build_words("Da capo") + build_repeat()], "012201"),
        ([CODA_SIGN, build_words("D.C.") + build_words("al Coda"), "", ""], "01023"),
        (["", build_words("senza D.C.")], "01"),
        (
            [
                "",
                build_ending("1") + build_repeat(),
                build_ending("2") + build_words("Fine"),
                build_words("D.C."),
            ],
            "0102302",
        ),
    ],
)
def test_read_notation_unfolds_marks_of_one_part_in_all_parts(tmp_path, marks, expected):
    path = write_duet(tmp_path, [build_note() + mark for mark in marks])
    assert_order(path, list(map(int, expected)))


def test_read_notation_ignores_unclosed_repeat_of_previous_movement(tmp_path):
    bars = [FORWARD + build_note() + FINAL_BARLINE, build_note() + build_repeat()]
    assert_order(write_duet(tmp_path, bars, [1, 1]), [0, 1, 1])


def build_scale(steps):
    return "".join(build_note(step=step, duration=1) for step in steps)


def build_middle_barline(content):
    return f'<barline location="middle">{content}</barline>'


BACKWARD, ONWARD = '<repeat direction="backward"/>', '<repeat direction="forward"/>'
END_REPEAT, START_REPEAT = build_middle_barline(BACKWARD), build_middle_barline(ONWARD)
DOUBLE = "<bar-style>light-heavy</bar-style>"
SYMBOLS = {
    "]": END_REPEAT,
    "[": START_REPEAT,
    "1": build_middle_barline('<ending type="start" number="1"/>'),
    "2": build_middle_barline(f'<ending type="stop" number="1"/>{BACKWARD}')
    + build_middle_barline('<ending type="start" number="2"/>'),
    ":": build_middle_barline("<bar-style>dotted</bar-style>"),
    "!": build_middle_barline(DOUBLE),
    ".": FINAL_BARLINE,
    "r": build_repeat(),
    "f": build_words("Fine"),
    "e": '<sound fine="yes"/>',
    "c": build_words("D.C. al Fine"),
    "s": SEGNO_SIGN,
    "d": build_words("D.S. al Fine"),
}


def write_signs(directory, text):
    """Write bars of quarter notes A to G and `SYMBOLS`, and a second part without any marks."""
    bars = [
        "".join(SYMBOLS.get(symbol) or build_scale(symbol) for symbol in bar)
        for bar in text.split()
    ]
    bass = [build_note(duration=1, octave=2) * sum(map(str.isupper, bar)) for bar in text.split()]
    return write_musicxml(directory, bars, bass)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("G CDE][F GABr", "GCDE GCDE FGAB FGAB"),
        ("CD[EF GA]BC", "CD EFGA EFGA BC"),
        ("CDEF GA1B2C", "CDEFGAB CDEFGAC"),
        ("CDEF ]GABC", "CDEF CDEF GABC"),
        ("CDEF[ GABCr", "CDEF GABC GABC"),
        ("CDEF GAeBC DEFGc", "CDEFGABCDEFG CDEFGA"),
        ("G CDfEF GABc", "GCDEFGAB GCDE"),
        ("G CDEfF GABc", "GCDEFGAB GCDE"),
        ("fCD!EF GAc!", "CDEFGA CD"),
        ("CDEsF GABCf DEFd", "CDEFGABCDEF FGABC"),
        ("CDEfF GABCc", "CDEFGABC CDEF"),  # attached to the last note
        ("CfDEF. GABCc", "CDEFGABC CDEF"),
        ("CD:EFf GAcBC", "CDEFGABC CDEF"),
    ],
)
def test_read_notation_unfolds_marks_inside_bars(tmp_path, text, expected):
    notes = read_notation(write_signs(tmp_path, text)).notes
    melody, bass = notes[notes["part"] == 0], notes[notes["part"] == 1]
    steps = "".join("C D EF G A B"[pitch % 12] for pitch in melody["pitch"])
    assert steps == expected.replace(" ", "")
    assert (
        melody["onset_quarter"].tolist() == bass["onset_quarter"].tolist() == [*range(len(steps))]
    )


@pytest.mark.parametrize(
    ("text", "labels", "bar_beats"),
    [
        ("G CDE][F GABr", "14 21 22 23 14 21 22 23 24 31 32 33 24 31 32 33", [0, 1, 5, 9, 13, 16]),
        ("C[DEF G]ABC", "11 12 13 14 21 12 13 14 21 22 23 24", [0, 4, 8, 12]),
    ],
)
def test_bar_divided_by_repeat_keeps_its_number_and_beats(tmp_path, text, labels, bar_beats):
    score_file = read_score(write_signs(tmp_path, text))
    beats = list_beats(score_file.notation)
    assert [f"{beat.bar_number}{beat.number}" for beat in beats] == labels.split()
    assert score_file.score.bar_beats.tolist() == bar_beats
