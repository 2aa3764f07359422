"""The repeat signs, endings and jump marks of MusicXML measures, merged over all parts."""

import re
from xml.etree.ElementTree import Element

from alignbench.core.errors import InputError
from alignbench.io.notation.repeat_structure import Jump, RepeatMarks

_DA_CAPO = re.compile(r"\bd\. ?c\b|^dc\b|\bda ?capo\b")
_DAL_SEGNO = re.compile(r"\bd\. ?s\b|^ds\b|\bdal ?segno\b")
_NEGATED_JUMP = re.compile(r"\b(senza|no|non|ohne|without|on|after|nel|in|bei|beim)( the)? d")
_TO_CODA = re.compile(r"(to|al|alla|zur) (the )?(coda|\N{MUSICAL SYMBOL CODA}|\ue048).{0,6}")
_CODA = re.compile(r"(coda|\N{MUSICAL SYMBOL CODA}|\ue048).{0,6}")
_SEGNO = re.compile(r"segno|\N{MUSICAL SYMBOL SEGNO}|\ue047")
_FINE = re.compile(r"\(?(il )?fine?\.?\)?")
_WITH_REPEATS = re.compile(r"\b(con|with|mit) (le |la )?(rep|rip|wiederh)")
_PLAY_COUNT = re.compile(r"(?:play )?(?:(\d{1,3}) ?(?:x|\xd7|times)|[x\xd7] ?(\d{1,3}))")


def collect_marks(
    marks: RepeatMarks, element: Element, bar_index: int, position_fraction: float
) -> None:
    """Add the marks of a `barline`, `direction` or `sound` element to `marks`.

    `position_fraction` is the element's position in the bar, from 0 to 1.
    """
    if element.tag == "barline":
        location = element.get("location", "right")
        position_fraction = {"left": 0, "right": 1}.get(location, position_fraction)
        _collect_barline(marks, element, bar_index, position_fraction)
    # A sign after the last note stands on the bar line, and so marks the next bar's start.
    target_index = bar_index + (position_fraction > 0.999)
    sound = {key: value for item in element.iter("sound") for key, value in item.attrib.items()}
    words = " ".join(" ".join(item.text or "" for item in element.iter("words")).lower().split())
    symbols = {item.tag for item in element.iter()} | {item.text for item in element.iter("symbol")}

    if sound.get("forward-repeat") == "yes":
        marks.forward_repeats.add(target_index)
    if count := _PLAY_COUNT.fullmatch(words):
        marks.printed_play_counts[bar_index] = int(count[1] or count[2])
    if "fine" in sound or _FINE.fullmatch(words):
        marks.fines.add(bar_index)

    segno_name = sound.get("segno", element.get("segno"))
    coda_name = sound.get("coda", element.get("coda"))
    jump = _read_jump(sound, words)
    is_to_coda = "tocoda" in sound or bool(_TO_CODA.fullmatch(words))
    is_to_coda = is_to_coda or ("coda" in symbols and words in ("to", "al"))
    if jump:
        marks.jumps[bar_index] = _merge_jumps(marks.jumps.get(bar_index, jump), jump)
    if is_to_coda:
        _add_name(marks.to_codas, bar_index, sound.get("tocoda"))
    is_sign = not jump and not is_to_coda
    if segno_name is not None or (is_sign and ("segno" in symbols or _SEGNO.fullmatch(words))):
        _add_name(marks.segnos, target_index, segno_name)
    if coda_name is not None or (is_sign and ("coda" in symbols or _CODA.fullmatch(words))):
        _add_name(marks.codas, target_index, coda_name)
        marks.coda_departures[target_index] = bar_index - (position_fraction == 0)


def _merge_jumps(first: Jump, second: Jump) -> Jump:
    """Combine two marks of one jump, such as a `sound` element and separate words."""
    return Jump(
        segno_name=(second if second.is_explicit else first).segno_name,
        is_explicit=first.is_explicit or second.is_explicit,
        is_al_coda=first.is_al_coda or second.is_al_coda,
        is_al_fine=first.is_al_fine or second.is_al_fine,
        takes_repeats=first.takes_repeats or second.takes_repeats,
    )


def _add_name(names: dict[int, str], bar_index: int, name: str | None) -> None:
    names[bar_index] = name or names.get(bar_index, "")


def _read_jump(sound: dict[str, str], words: str) -> Jump | None:
    is_explicit = sound.get("dacapo") == "yes" or "dalsegno" in sound
    if is_explicit:
        segno_name = sound.get("dalsegno")
    elif "dacapo" in sound or _NEGATED_JUMP.search(words):
        return None
    elif _DAL_SEGNO.search(words):
        segno_name = ""
    elif _DA_CAPO.search(words):
        segno_name = None
    else:
        return None
    return Jump(
        segno_name=segno_name,
        is_explicit=is_explicit,
        is_al_coda="coda" in words,
        is_al_fine="fine" in words,
        takes_repeats=bool(_WITH_REPEATS.search(words)),
    )


def _collect_barline(
    marks: RepeatMarks, barline: Element, bar_index: int, position_fraction: float
) -> None:
    location, ending_index = barline.get("location"), bar_index
    if location == "middle" and position_fraction == 0:
        location = "left"
    elif location == "middle" and position_fraction > 0.999:
        location, ending_index = "right", bar_index + 1
    for repeat in barline.findall("repeat"):
        if repeat.get("direction") == "forward":
            marks.forward_repeats.add(bar_index + (location == "right"))
            continue
        end_index = bar_index - (location == "left")
        times = repeat.get("times", "").strip()
        if times and not re.fullmatch(r"[0-9]{1,9}", times):
            raise InputError(f"a repeat has times={times[:20]!r}; expected a whole number.")
        if times or end_index not in marks.backward_repeats:
            marks.backward_repeats[end_index] = int(times) if times else None
        if repeat.get("after-jump") == "yes":
            marks.repeats_after_jump.add(end_index)
    if location != "left" and barline.findtext("bar-style") == "light-heavy":
        marks.final_barlines.add(bar_index)
    for ending in barline.findall("ending"):
        if ending.get("type") == "start":
            numbers = _parse_ending_numbers(ending.get("number", ""))
            printed_numbers = _parse_ending_numbers(ending.text or "")
            if printed_numbers > numbers:
                numbers = printed_numbers
            marks.ending_starts[ending_index] = marks.ending_starts.get(ending_index) or numbers
        else:
            marks.ending_stops.add(bar_index - (location == "left"))


def _parse_ending_numbers(text: str) -> frozenset[int]:
    """Parse a list such as `1, 2`, `1.2.` or `1.-3.`."""
    ranges = re.findall(r"([0-9]{1,3})(?:\.? ?[-\N{EN DASH}] ?([0-9]{1,3}))?", text)
    return frozenset(
        number for first, last in ranges for number in range(int(first), int(last or first) + 1)
    )
