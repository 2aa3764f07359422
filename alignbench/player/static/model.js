// The page's copy of the server's state (state.py), and time mapping between recordings.

import { bisect, clamp, findMinimum, interpolate } from "./arrays.js";

/**
 * @typedef {number[][]} Passage Rows of position, seconds and confidence.
 * @typedef {{position: number, text: string, beat: number | null}} MusicEvent
 * @typedef {{id: number, recording: number, event: number, seconds: number, is_anchor: boolean,
 *   review_score: number, review_reason: string}} Label
 * @typedef {{recording: number, passage: number, start: number, stop: number, rows: string}} Patch
 * @typedef {{events: Record<string, MusicEvent | null>, labels: Record<string, Label | null>,
 *   patches: Patch[]}} Change
 * @typedef {{name: string, duration: number, gain: number, peak: number, chunk_peaks: number[]}}
 *   Recording
 * @typedef {{revision: number, can_undo: boolean, can_redo: boolean, has_unsaved_edits: boolean,
 *   output_directory: string}} Status
 * @typedef {{text: string, intervals: {recording: number, start: number, end: number}[]}} Difference
 * @typedef {{sample_rate: number, chunk_samples: number, peak_samples: number, reference: number,
 *   audio_format: string, recordings: Recording[], has_notation: boolean, problems: string[],
 *   differences: Difference[], unreferenced_passages: Passage[][], content: Change,
 *   status: Status | null}} ViewDocument
 * @typedef {{name: string, start: number, end: number}} Bar
 * @typedef {{recording: number, seconds: number}} Cursor
 * @typedef {{seconds: number, isMatched: boolean, passage?: Passage}} Location
 */

export const POSITION = 0;
export const SECONDS = 1;
export const CONFIDENCE = 2;
const MAX_MATCH_DISTANCE_SECONDS = 1;
const PASSAGE_EDGE_SECONDS = 0.1;

/** Return the first and last value in `column` of `passage`.
 * @param {Passage} passage
 * @param {number} column */
export function getRange(passage, column) {
  return [passage[0][column], passage[passage.length - 1][column]];
}

/** @param {Passage} passage
 * @param {number} column
 * @param {number} value */
export function measureDistance(passage, column, value) {
  const [start, end] = getRange(passage, column);
  return Math.abs(value - clamp(value, start, end));
}

/** Map `value` from column `source` to the other time column, with slope 1 beyond the ends.
 * @param {Passage} passage
 * @param {number} source
 * @param {number} value */
export function mapTime(passage, source, value) {
  const [start, end] = getRange(passage, source);
  return interpolate(passage, value, source, 1 - source) + value - clamp(value, start, end);
}

/** Return the passage nearest to `position`; of several, the longest.
 * @param {Passage[]} passages
 * @param {number} position */
function findLongestPassage(passages, position) {
  return findMinimum(passages, (passage) => {
    const [start, end] = getRange(passage, POSITION);
    return measureDistance(passage, POSITION, position) - 1e-9 * (end - start);
  });
}

/** @param {string} text Base64 of float64 rows (resources.py).
 * @returns {Passage} */
function decodeRows(text) {
  const values = new Float64Array(Uint8Array.fromBase64(text).buffer);
  const rows = [];
  for (let index = 0; index < values.length; index += 3) {
    rows.push([values[index], values[index + 1], values[index + 2]]);
  }
  return rows;
}

export class Model {
  /** @type {Map<number, MusicEvent>} */
  events = new Map();
  /** @type {Map<number, Label>} */
  labelsById = new Map();
  /** @type {Label[][]} By recording, in time order. */
  labels = [];
  /** @type {Label[]} The labels to review, most doubtful first. */
  doubtfulLabels = [];
  /** @type {Bar[]} */
  bars = [];
  /** Whether `bars` are numbered bars. Otherwise they are labels or intervals of time. */
  hasBarNumbers = false;
  /** The number of applied changes. */
  revision = 0;
  /** The passage that the user last went to. It decides between passages with the same seconds. */
  #selection = { recording: -1, index: -1 };

  /** @param {ViewDocument} view */
  constructor(view) {
    this.view = view;
    this.recordings = view.recordings;
    /** @type {Passage[][]} By recording; primary passages precede reused ones (passages.py). */
    this.passages = view.recordings.map(() => []);
    this.applyChange(view.content);
  }

  /** @param {Change} change */
  applyChange(change) {
    this.revision++;
    for (const { recording, passage, start, stop, rows } of change.patches) {
      const old = this.passages[recording][passage] ?? [];
      const [before, after] = [old.slice(0, start), old.slice(stop)];
      this.passages[recording][passage] = before.concat(decodeRows(rows), after);
    }
    for (const [id, event] of Object.entries(change.events)) {
      if (event) this.events.set(Number(id), event);
      else this.events.delete(Number(id));
    }
    for (const [id, label] of Object.entries(change.labels)) {
      if (label) this.labelsById.set(Number(id), { ...label, id: Number(id) });
      else this.labelsById.delete(Number(id));
    }
    const labels = [...this.labelsById.values()].sort((a, b) => a.seconds - b.seconds);
    const groups = Map.groupBy(labels, (label) => label.recording);
    this.labels = this.recordings.map((_, index) => groups.get(index) ?? []);
    this.doubtfulLabels = labels
      .filter((label) => label.review_reason)
      .sort((a, b) => b.review_score - a.review_score);
  }

  /** @param {Label} label */
  getEvent(label) {
    return /** @type {MusicEvent} */ (this.events.get(label.event));
  }

  /** Return the labels of `recording` with `start` < seconds <= `end`.
   * @param {number} recording
   * @param {number} start
   * @param {number} end */
  sliceLabels(recording, start, end) {
    const labels = this.labels[recording];
    const [low, high] = [start, end].map((time) => bisect(labels, time, (item) => item.seconds));
    return labels.slice(low, high);
  }

  /** Return the index in `bars` of the last bar that starts by `position`, or -1.
   * @param {number} position */
  findBarIndex(position) {
    return bisect(this.bars, position + 0.002, (bar) => bar.start) - 1;
  }

  /** Make `findPassage` prefer `passage` of `recording`, or no passage.
   * @param {number} recording
   * @param {Passage} [passage] */
  preferPassage(recording, passage) {
    const index = passage ? this.passages[recording].indexOf(passage) : -1;
    this.#selection = { recording, index };
  }

  /** Return the preferred passage if it contains `cursor`, and otherwise the nearest primary one.
   * @param {Cursor} cursor */
  findPassage({ recording, seconds }) {
    const passages = this.passages[recording];
    const preferred = recording === this.#selection.recording && passages[this.#selection.index];
    if (preferred && measureDistance(preferred, SECONDS, seconds) < PASSAGE_EDGE_SECONDS) {
      return preferred;
    }
    return findMinimum(passages, (passage) => measureDistance(passage, SECONDS, seconds));
  }

  /** Return whether `passage` is a repeat of the reference that `recording` plays only elsewhere.
   * @param {number} recording
   * @param {Passage} passage */
  isReused(recording, passage) {
    const [start, end] = getRange(passage, SECONDS);
    const isInside = (/** @type {Passage} */ rows) =>
      !measureDistance(rows, SECONDS, (start + end) / 2);
    return this.passages[recording].find(isInside) !== passage;
  }

  /** Return the passage that takes the event of `label` to its time. @param {Label} label */
  findLabelPassage(label) {
    const { position } = this.getEvent(label);
    return findMinimum(
      this.passages[label.recording],
      (rows) =>
        measureDistance(rows, POSITION, position) +
        Math.abs(mapTime(rows, POSITION, position) - label.seconds),
    );
  }

  /** @param {Cursor} cursor */
  getPosition(cursor) {
    return mapTime(this.findPassage(cursor), SECONDS, cursor.seconds);
  }

  /** Return the passages in which `recording` plays `position`, in time order.
   * @param {number} recording
   * @param {number} position */
  listPasses(recording, position) {
    const passages = this.passages[recording];
    const passes = passages.filter((rows) => !measureDistance(rows, POSITION, position));
    return passes.sort((a, b) => a[0][SECONDS] - b[0][SECONDS]);
  }

  /** Return the passage of `recording` for `position`: the same pass as at `cursor` if both
   * recordings have as many, and otherwise the longest or nearest.
   * @param {number} recording
   * @param {number} position
   * @param {Cursor} cursor */
  selectPassage(recording, position, cursor) {
    const passages = this.passages[recording];
    if (passages.length === 1) return passages[0];
    const passes = this.listPasses(recording, position);
    const ownPasses = this.listPasses(cursor.recording, position);
    const index = passes.length === ownPasses.length && ownPasses.indexOf(this.findPassage(cursor));
    return (index !== false && passes[index]) || findLongestPassage(passages, position);
  }

  /** Return the time of `position` in `recording`, and whether that recording plays it. If it does
   * not, the time is near the closest passage.
   * @param {number} recording
   * @param {number} position
   * @param {Cursor} cursor
   * @returns {Location} */
  locatePosition(recording, position, cursor) {
    const passage = this.selectPassage(recording, position, cursor);
    const [start, end] = getRange(passage, POSITION);
    const isMatched = measureDistance(passage, POSITION, position) < MAX_MATCH_DISTANCE_SECONDS;
    const seconds = mapTime(passage, POSITION, isMatched ? position : clamp(position, start, end));
    return { seconds: clamp(seconds, 0, this.recordings[recording].duration), isMatched, passage };
  }

  /** Return the counterpart of `cursor` in `recording`, as `locatePosition` does.
   * @param {Cursor} cursor
   * @param {number} recording
   * @returns {Location} */
  mapCursor(cursor, recording) {
    const passage = this.findPassage(cursor);
    if (recording === cursor.recording) {
      return { seconds: cursor.seconds, isMatched: true, passage };
    }
    const distance = measureDistance(passage, SECONDS, cursor.seconds);
    const seconds = distance ? this.#mapUnreferencedCursor(cursor, recording) : undefined;
    if (seconds !== undefined) return { seconds, isMatched: true };
    if (distance < MAX_MATCH_DISTANCE_SECONDS) {
      return this.locatePosition(recording, this.getPosition(cursor), cursor);
    }
    const position = interpolate(passage, cursor.seconds, SECONDS, POSITION);
    return { ...this.locatePosition(recording, position, cursor), isMatched: false };
  }

  /** Return the seconds in `recording` of music at `cursor` that the reference lacks, if it has it.
   * @param {Cursor} cursor
   * @param {number} recording */
  #mapUnreferencedCursor(cursor, recording) {
    const passages = this.view.unreferenced_passages;
    for (const source of passages[cursor.recording] ?? []) {
      if (measureDistance(source, SECONDS, cursor.seconds)) continue;
      const position = interpolate(source, cursor.seconds, SECONDS, POSITION);
      const target = passages[recording].find((rows) => !measureDistance(rows, POSITION, position));
      if (target) return interpolate(target, position, POSITION, SECONDS);
    }
    return undefined;
  }
}
