"""The playing order and the allowed transitions that a score's repeats and jumps define."""

from dataclasses import dataclass, field

from alignbench.core.errors import InputError
from alignbench.io.notation.limits import MAX_BARS


@dataclass(frozen=True, kw_only=True)
class Jump:
    """A D.S., or a D.C. if `segno_name` is None."""

    segno_name: str | None
    is_explicit: bool
    """Whether the file states the jump for playback, and not only in words."""
    is_al_coda: bool
    is_al_fine: bool
    takes_repeats: bool


@dataclass
class RepeatMarks:
    """The marks of a score by written bar index. An unnamed sign has the name ''."""

    bar_numbers: list[str]
    continuation_bars: set[int] = field(default_factory=set)
    """The bars that start inside a measure."""
    forward_repeats: set[int] = field(default_factory=set)
    backward_repeats: dict[int, int | None] = field(default_factory=dict)
    """The number of passes, if the repeat sign states it."""
    printed_play_counts: dict[int, int] = field(default_factory=dict)
    repeats_after_jump: set[int] = field(default_factory=set)
    ending_starts: dict[int, frozenset[int]] = field(default_factory=dict)
    ending_stops: set[int] = field(default_factory=set)
    final_barlines: set[int] = field(default_factory=set)
    jumps: dict[int, Jump] = field(default_factory=dict)
    segnos: dict[int, str] = field(default_factory=dict)
    codas: dict[int, str] = field(default_factory=dict)
    coda_departures: dict[int, int] = field(default_factory=dict)
    """For each coda sign, the last bar played before it if it means "to coda"."""
    to_codas: dict[int, str] = field(default_factory=dict)
    fines: set[int] = field(default_factory=set)


@dataclass(frozen=True)
class _Ending:
    start: int
    end: int
    numbers: frozenset[int]


@dataclass(eq=False)
class _Section:
    """A repeated range of bars, including its endings. `end` is inclusive."""

    start: int
    end: int
    pass_count: int
    repeat_bars: list[int]
    endings: list[_Ending] = field(default_factory=list)

    def get_last_pass(self, bar: int) -> int:
        """Return the last pass that plays `bar`."""
        numbers = (max(item.numbers) for item in self.endings if item.start <= bar <= item.end)
        return next(numbers, self.pass_count)


class RepeatStructure:
    """The repeated sections and the jumps of a score, with their targets resolved."""

    def __init__(self, marks: RepeatMarks) -> None:
        self._marks, self._bar_count = marks, len(marks.bar_numbers)
        self._movement_starts = [0] + [
            bar + 1
            for bar in sorted(marks.final_barlines)
            if bar + 1 < self._bar_count
            and marks.bar_numbers[bar + 1] in ("0", "1")
            and bar + 1 not in marks.continuation_bars
        ]
        self._sections = _find_sections(marks, set(self._movement_starts))
        self._section_by_repeat = {bar: item for item in self._sections for bar in item.repeat_bars}
        self._section_by_ending = {
            item.endings[0].start: item for item in self._sections if item.endings
        }
        self._coda_targets = self._find_coda_targets()
        self._jump_targets = {bar: self._find_jump_target(bar) for bar in marks.jumps}

    def compute_order(self, *, repeats: bool, jumps: bool) -> list[int]:
        """Return the written index of each bar in playing order."""
        marks = self._marks
        order: list[int] = []
        passes = dict.fromkeys(self._sections, 1)
        pending_jumps = set(marks.jumps) if jumps else set()
        jump_bar = -1  # the bar of the D.C. or D.S. in effect

        def is_repeated(section: _Section) -> bool:
            if section.repeat_bars and section.repeat_bars[0] > jump_bar:
                return repeats
            return (
                repeats
                and bool(section.repeat_bars)
                and (
                    marks.jumps[jump_bar].takes_repeats
                    or not marks.repeats_after_jump.isdisjoint(section.repeat_bars)
                )
            )

        def is_last_pass(bar: int) -> bool:
            return all(
                passes[section] >= section.get_last_pass(bar)
                for section in self._sections
                if section.start <= bar <= section.end and is_repeated(section)
            )

        bar = 0
        while bar < self._bar_count:
            if section := self._section_by_ending.get(bar):
                if is_repeated(section):
                    endings = [item for item in section.endings if passes[section] in item.numbers]
                else:
                    exits = marks.fines | self._coda_targets.keys() if bar <= jump_bar else set()
                    endings = _select_single_ending(section, pending_jumps | exits)
                next_bar = endings[0].start if endings else section.end + 1
                if next_bar != bar:
                    bar = next_bar
                    continue
            order.append(bar)
            if len(order) > MAX_BARS:
                raise InputError(f"the score has over {MAX_BARS} bars with its repeats.")
            if bar > jump_bar:
                jump_bar = -1
            section = self._section_by_repeat.get(bar)
            if section and is_repeated(section) and passes[section] < section.pass_count:
                passes[section] += 1
                for inner in self._sections:
                    if section.start <= inner.start and inner.end < bar:
                        passes[inner] = 1
                bar = section.start
            elif bar in pending_jumps and is_last_pass(bar):
                pending_jumps.remove(bar)
                jump_bar, bar = bar, self._jump_targets[bar]
                passes = dict.fromkeys(self._sections, 1)
            elif bar <= jump_bar and (target := self._find_exit(bar, jump_bar, pending_jumps)):
                if is_last_pass(bar):
                    bar, jump_bar = target, -1
                else:
                    bar += 1
            else:
                bar = section.end + 1 if section else bar + 1
        return order

    def compute_transitions(self) -> tuple[tuple[tuple[int, ...], ...], tuple[int, ...]]:
        """Return the bars that may follow each bar, and the bars that may end the piece."""
        targets = [{bar + 1} for bar in range(self._bar_count)]
        for section in self._sections:
            for bar in section.repeat_bars:
                targets[bar].add(section.start)
                if any(ending.start == bar + 1 for ending in section.endings):
                    targets[bar].discard(bar + 1)
        for bar, target in (*self._jump_targets.items(), *self._coda_targets.items()):
            targets[bar].add(target)
        for bar in self._marks.fines:
            jump_bars = [jump_bar for jump_bar in self._marks.jumps if jump_bar >= bar]
            targets[bar].update(map(self._get_bar_after_fine, jump_bars))
        for bar_targets in targets:
            for section in filter(None, map(self._section_by_ending.get, list(bar_targets))):
                bar_targets.update(ending.start for ending in section.endings)
                if section.end in section.repeat_bars or len(section.endings) == 1:
                    bar_targets.add(section.end + 1)
        end = self._bar_count
        return (
            tuple(tuple(sorted(bar_targets - {end})) for bar_targets in targets),
            tuple(bar for bar, bar_targets in enumerate(targets) if end in bar_targets),
        )

    def _find_exit(self, bar: int, jump_bar: int, pending_jumps: set[int]) -> int | None:
        """Return the bar to which a "to coda" or a Fine in `bar` leads after the jump."""
        jump = self._marks.jumps[jump_bar]
        coda = self._coda_targets.get(bar, -1)
        is_coda_next = coda > jump_bar and not any(jump_bar < item < coda for item in pending_jumps)
        if is_coda_next and (jump.is_al_coda or not jump.is_al_fine):
            return coda
        if bar in self._marks.fines and (jump.is_al_fine or not jump.is_al_coda):
            return self._get_bar_after_fine(jump_bar)
        return None

    def _get_bar_after_fine(self, jump_bar: int) -> int:
        """Return the start of the music that follows the jump's movement, or the bar count."""
        if jump_bar in self._marks.final_barlines or jump_bar + 1 in self._marks.codas:
            return jump_bar + 1
        return next((bar for bar in self._movement_starts if bar > jump_bar), self._bar_count)

    def _find_jump_target(self, bar: int) -> int:
        marks = self._marks
        name = marks.jumps[bar].segno_name
        if name is None:
            # A trio may restart the bar numbers, so the movement is the one with the Fine.
            exits = [item for item in (*marks.fines, *self._coda_targets) if item <= bar]
            return max(start for start in self._movement_starts if start <= max(exits, default=0))
        segnos = [segno for segno in marks.segnos if segno <= bar]
        if not segnos:
            raise InputError(
                "a D.S. has no segno before it.", location=f"bar {marks.bar_numbers[bar]}"
            )
        return max([segno for segno in segnos if name and marks.segnos[segno] == name] or segnos)

    def _find_coda_targets(self) -> dict[int, int]:
        """Return the first bar of the coda for each bar that leads to one."""
        marks = self._marks
        # In the bar of a jump, "al Coda" is the rest of the jump's text.
        to_codas = {bar: name for bar, name in marks.to_codas.items() if bar not in marks.jumps}
        departures = dict(to_codas)
        # Of two coda signs on either side of a jump, the first means "to coda".
        for sign, departure in marks.coda_departures.items():
            jump_bar = min((bar for bar in marks.jumps if bar >= sign), default=None)
            if jump_bar is None or departure < 0 or sign - 1 in marks.jumps:
                continue
            has_coda = marks.jumps[jump_bar].is_al_coda or max(marks.codas) > jump_bar
            has_coda = has_coda or jump_bar in marks.to_codas
            previous_jump_bar = max((bar for bar in marks.jumps if bar < jump_bar), default=-1)
            if has_coda and not any(previous_jump_bar < bar <= jump_bar for bar in to_codas):
                departures[departure] = ""
        targets = {}
        for departure, name in departures.items():
            jump_bar = min((bar for bar in marks.jumps if bar >= departure), default=None)
            if jump_bar is not None:
                codas = [bar for bar in marks.codas if bar > jump_bar]
                named_codas = [bar for bar in codas if name and marks.codas[bar] == name]
                targets[departure] = min(named_codas or codas or [jump_bar + 1])
        return targets


def _select_single_ending(section: _Section, marked_bars: set[int]) -> list[_Ending]:
    """Return the ending, if any, of a section that is played once.

    It is the last one, unless only another one holds a jump or an exit in `marked_bars`.
    """
    endings = sorted(section.endings, key=lambda ending: -max(ending.numbers))
    marked = [item for item in endings if any(item.start <= bar <= item.end for bar in marked_bars)]
    if not marked and not section.repeat_bars and len(endings) == 1:
        return endings
    return marked or [item for item in endings if section.pass_count in item.numbers]


def _find_ending_groups(marks: RepeatMarks) -> list[list[_Ending]]:
    """Return the groups of alternative endings."""
    groups: list[list[_Ending]] = []
    starts = sorted(marks.ending_starts)
    for start, limit in zip(starts, [*starts[1:], len(marks.bar_numbers)], strict=False):
        bars = range(start, limit)
        stop = next((bar for bar in bars if bar in marks.ending_stops), start)
        group = groups[-1] if groups else []
        numbers = marks.ending_starts[start]
        used_numbers = {number for ending in group for number in ending.numbers}
        is_adjacent = bool(group) and group[-1].end == start - 1
        if is_adjacent and numbers == group[-1].numbers and start - 1 not in marks.backward_repeats:
            start = group.pop().start  # the bracket continues on a new system
        elif not is_adjacent or numbers & used_numbers:
            groups.append(group := [])
        numbers = numbers or frozenset([max(used_numbers) + 1 if group else 1])
        # The bracket of an ending that is not the last may stop before its repeat sign.
        next_numbers = marks.ending_starts.get(limit, frozenset([1]))
        if 1 in numbers or (next_numbers and min(next_numbers) > min(numbers)):
            for bar in range(stop, limit):
                if bar > start and bar in marks.forward_repeats:
                    break
                if bar in marks.backward_repeats or bar in marks.jumps:
                    stop = bar
                    break
        group.append(_Ending(start, stop, numbers))
    return groups


def _find_sections(marks: RepeatMarks, movement_starts: set[int]) -> list[_Section]:
    """Pair the repeat signs. Without a forward sign, a section starts after the previous one."""
    groups = {group[0].start: group for group in _find_ending_groups(marks)}
    sections: list[_Section] = []
    open_starts: list[int] = []
    default_start, consumed_bars = 0, set[int]()
    for bar in range(len(marks.bar_numbers)):
        if bar in movement_starts:
            open_starts.clear()
        if bar in marks.forward_repeats:
            open_starts.append(bar)
        if endings := groups.get(bar):
            last = endings[-1]
            # A forward sign in the last ending opens the next section.
            next_starts = [item for item in marks.forward_repeats if item >= last.start > bar]
            repeat_bars = [
                item
                for item in range(bar, min([last.end + 1, *next_starts]))
                if item in marks.backward_repeats
            ]
            pass_count = max(
                max(item.numbers) + any(item.start <= other <= item.end for other in repeat_bars)
                for item in endings
            )
            start = open_starts.pop() if open_starts and repeat_bars else default_start
            sections.append(_Section(min(start, bar), last.end, pass_count, repeat_bars, endings))
            consumed_bars.update(repeat_bars)
            if repeat_bars:
                default_start = last.end + 1
        if bar in marks.backward_repeats and bar not in consumed_bars:
            times = marks.backward_repeats[bar]
            pass_count = marks.printed_play_counts.get(bar, 2) if times is None else times
            start = open_starts.pop() if open_starts else min(default_start, bar)
            sections.append(_Section(start, bar, pass_count, [bar]))
            default_start = bar + 1
        elif bar in marks.final_barlines and bar not in consumed_bars:
            default_start = max(default_start, bar + 1)
    return sections
