// Sample-accurate playback of one recording at a time, with switching, loops and clicks.

import { clamp } from "./arrays.js";
import { ChunkCache } from "./chunk_cache.js";

/** @import { Passage } from "./model.js" */

const SCHEDULING_DELAY_SECONDS = 0.015; // the audio thread may have rendered up to this much already
const FADE_SECONDS = 0.008;
const LOOKAHEAD_SECONDS = 1.2; // above the one-second timer interval of a background tab
const PREFETCH_SECONDS = 2;
const UPDATE_MILLISECONDS = 50;
const MIN_LOOP_SECONDS = 0.05;

/**
 * @typedef {{time: number, sample: number, count: number}} Span
 *   `count` samples of the recording from `sample` on, scheduled at the context's `time`.
 * @typedef {{output: GainNode, spans: Span[], time: number, sample: number}} Voice
 *   Uninterrupted playback through one gain node. `time` and `sample` belong to its next span.
 */

export class Playback {
  recording = 0;
  /** @type {number[] | null} The start and end, in seconds of `recording`. */
  loop = null;
  hasClicks = false;
  matchesLoudness = true;
  onChange = () => {};
  /** @type {(error: Error) => void} */
  onError = () => {};
  #pausedSeconds = 0;
  /** @type {Voice | null} */
  #voice = null;
  #switchCount = 0;
  /** @type {Map<GainNode, number>} Stopped voices, with the time at which each is silent. */
  #fadingOutputs = new Map();

  /** @param {import("./model.js").Model} model */
  constructor(model) {
    this.model = model;
    this.rate = model.view.sample_rate;
    this.recording = model.view.reference;
    // At the chunks' own rate, the browser does not resample each one, which would make clicks.
    this.context = new AudioContext({ sampleRate: this.rate });
    this.output = new GainNode(this.context);
    this.output.connect(this.context.destination);
    this.chunks = new ChunkCache(model.view, this.context);
  }

  /** Load the first chunk, and then keep scheduling and prefetching. */
  async load() {
    await this.chunks.requestChunk(this.recording, 0).promise;
    setInterval(() => this.#scheduleAndPrefetch(), UPDATE_MILLISECONDS);
  }

  get isPlaying() {
    return this.#voice !== null;
  }

  /** The point that is audible now. */
  get cursor() {
    return this.getPastCursor(0);
  }

  /** Return the point that was audible `delaySeconds` ago. @param {number} delaySeconds */
  getPastCursor(delaySeconds) {
    const time = this.context.currentTime - (this.context.outputLatency || 0) - delaySeconds;
    return { recording: this.recording, seconds: this.#getSeconds(time) };
  }

  play() {
    void this.context.resume();
    const isAtEnd = this.#pausedSeconds >= this.model.recordings[this.recording].duration - 0.01;
    this.#startVoice(isAtEnd ? 0 : this.#pausedSeconds, this.#getEarliestTime());
  }

  pause() {
    this.#pausedSeconds = this.cursor.seconds;
    this.#stopVoice(this.#getEarliestTime());
    this.onChange();
  }

  /** Go to `seconds` in `recording`. Leaving the loop clears it.
   * @param {number} seconds
   * @param {number} [recording]
   * @param {Passage} [passage] The passage that is meant, if several have `seconds`. */
  seek(seconds, recording = this.recording, passage = undefined) {
    this.#switchCount++;
    this.#setRecording(recording, passage);
    if (this.loop && (seconds < this.loop[0] - 0.01 || seconds > this.loop[1])) this.loop = null;
    this.#moveCursor(seconds, this.#getEarliestTime());
  }

  /** Continue in `recording` at the same position. The old one sounds until the new one has loaded.
   * Return whether `recording` has that position.
   * @param {number} recording */
  async switchRecording(recording) {
    const switchCount = ++this.#switchCount;
    while (switchCount === this.#switchCount) {
      const time = this.#getEarliestTime();
      const cursor = { recording: this.recording, seconds: this.#getSeconds(time) };
      const { seconds, isMatched, passage } = this.model.mapCursor(cursor, recording);
      const chunk = this.chunks.requestChunk(recording, this.chunks.getIndex(recording, seconds));
      if (chunk.buffer || !this.isPlaying) {
        this.#setRecording(recording, passage);
        this.#moveCursor(seconds, time);
        return isMatched;
      }
      await chunk.promise;
    }
    return true;
  }

  /** @param {number[] | null} loop Two times, in either order. */
  setLoop(loop) {
    const { duration } = this.model.recordings[this.recording];
    const [start, end] = (loop ?? [0, 0]).map((x) => clamp(x, 0, duration)).sort((a, b) => a - b);
    this.loop = end - start >= MIN_LOOP_SECONDS ? [start, end] : null;
    this.reschedule();
  }

  /** Apply changed options or labels to the audio that is already scheduled. */
  reschedule() {
    const time = this.#getEarliestTime();
    const playedSpans = this.#voice?.spans.filter((span) => span.time < time) ?? [];
    this.#moveCursor(this.#getSeconds(time), time);
    // They remain audible for the output latency, so `getPastCursor` needs them.
    this.#voice?.spans.unshift(...playedSpans);
  }

  /** @param {number} recording
   * @param {Passage} [passage] */
  #setRecording(recording, passage) {
    if (this.loop && recording !== this.recording) {
      const [first, last] = this.loop;
      const [start, end] = [first, last - 1e-6].map(
        (seconds) =>
          this.model.mapCursor({ recording: this.recording, seconds }, recording).seconds,
      );
      this.loop = end - start >= MIN_LOOP_SECONDS ? [start, end] : null;
    }
    this.recording = recording;
    this.model.preferPassage(recording, passage);
  }

  /** @param {number} seconds
   * @param {number} time */
  #moveCursor(seconds, time) {
    this.#pausedSeconds = clamp(seconds, 0, this.model.recordings[this.recording].duration);
    if (this.isPlaying) this.#startVoice(this.#pausedSeconds, time);
    else this.onChange();
  }

  #getEarliestTime() {
    return Math.ceil((this.context.currentTime + SCHEDULING_DELAY_SECONDS) * this.rate) / this.rate;
  }

  /** @param {number} time On the context's clock. */
  #getSeconds(time) {
    const spans = this.#voice?.spans ?? [];
    const span = spans.findLast((item) => item.time <= time) ?? spans[0];
    if (!span) return this.#pausedSeconds;
    return span.sample / this.rate + clamp(time - span.time, 0, span.count / this.rate);
  }

  /** @param {number} seconds
   * @param {number} time */
  #startVoice(seconds, time) {
    const { loop } = this;
    const isOutsideLoop = loop && (seconds < loop[0] || seconds >= loop[1]);
    this.#pausedSeconds = isOutsideLoop ? loop[0] : seconds;
    this.#stopVoice(time);
    const output = new GainNode(this.context, { gain: 0 });
    output.gain.setValueAtTime(0, time).linearRampToValueAtTime(1, time + FADE_SECONDS);
    output.connect(this.output);
    this.#voice = { output, spans: [], time, sample: Math.round(this.#pausedSeconds * this.rate) };
    this.#scheduleSpans(this.#voice);
    this.onChange();
  }

  /** @param {number} time */
  #stopVoice(time) {
    const output = this.#voice?.output;
    this.#voice = null;
    output?.gain.cancelScheduledValues(time).setValueAtTime(1, time);
    output?.gain.linearRampToValueAtTime(0, time + FADE_SECONDS);
    if (output) this.#fadingOutputs.set(output, time + FADE_SECONDS);
  }

  #scheduleAndPrefetch() {
    for (const [output, time] of this.#fadingOutputs) {
      if (time >= this.context.currentTime) continue;
      output.disconnect();
      this.#fadingOutputs.delete(output);
    }
    if (this.#voice) this.#scheduleSpans(this.#voice);
    const { cursor, chunks, model } = this;
    // Every recording is loaded where a switch would continue it: now, soon, and after the loop.
    const targets = [
      [cursor.seconds, 0],
      [cursor.seconds, PREFETCH_SECONDS],
      [cursor.seconds + PREFETCH_SECONDS, 0],
      [this.loop?.[0] ?? cursor.seconds, 0],
    ];
    for (const [seconds, offset] of targets) {
      for (const recording of [cursor.recording, ...model.recordings.keys()]) {
        const mapped = model.mapCursor({ ...cursor, seconds }, recording).seconds;
        chunks.requestChunk(recording, chunks.getIndex(recording, mapped + offset));
      }
    }
  }

  /** @param {Voice} voice */
  #scheduleSpans(voice) {
    const { context, rate, recording } = this;
    const { chunk_samples } = this.model.view;
    const [start, end] = (this.loop ?? [0, this.model.recordings[recording].duration]).map(
      (seconds) => Math.round(seconds * rate),
    );
    while (voice.time < context.currentTime + LOOKAHEAD_SECONDS) {
      if (voice.sample >= end) {
        if (!this.loop) {
          if (context.currentTime > voice.time + (context.outputLatency || 0)) this.pause();
          return;
        }
        voice.sample = start;
        voice.output.gain
          .setValueAtTime(1, Math.max(voice.time - FADE_SECONDS, 0))
          .linearRampToValueAtTime(0, voice.time)
          .linearRampToValueAtTime(1, voice.time + FADE_SECONDS / 4);
      }
      const index = Math.floor(voice.sample / chunk_samples);
      const { buffer, promise } = this.chunks.requestChunk(recording, index);
      if (!buffer) {
        promise.then(
          () => this.#voice === voice && this.#scheduleSpans(voice),
          (error) => this.onError(error),
        );
        return;
      }
      if (voice.time < context.currentTime) voice.time = this.#getEarliestTime();
      const count = Math.min(end, (index + 1) * chunk_samples) - voice.sample;
      const span = { time: voice.time, sample: voice.sample, count };
      this.#playSpan(span, buffer, index, voice.output);
      voice.spans = [...voice.spans.slice(-64), span];
      voice.time += count / rate;
      voice.sample += count;
    }
  }

  /** @param {Span} span
   * @param {AudioBuffer} buffer
   * @param {number} index The index of the chunk in `buffer`.
   * @param {AudioNode} output */
  #playSpan({ time, sample, count }, buffer, index, output) {
    const { context, rate, model } = this;
    const { gain, chunk_peaks } = model.recordings[this.recording];
    const level = chunk_peaks[index] * (this.matchesLoudness ? gain : 1);
    const source = new AudioBufferSourceNode(context, { buffer });
    source
      .connect(new GainNode(context, { gain: level * (this.hasClicks ? 0.7 : 1) }))
      .connect(output);
    source.start(time, (sample - index * model.view.chunk_samples) / rate, count / rate);
    if (!this.hasClicks) return;
    const [start, end] = [sample - 0.5, sample + count - 0.5].map((value) => value / rate);
    for (const label of model.sliceLabels(this.recording, start, end)) {
      const frequency = model.getEvent(label).beat === 1 ? 3000 : 2000;
      const clickTime = time + label.seconds - start;
      const oscillator = new OscillatorNode(context, { frequency });
      const envelope = new GainNode(context, { gain: 0.3 });
      envelope.gain.setTargetAtTime(0, clickTime, 0.007);
      oscillator.connect(envelope).connect(output);
      oscillator.start(clickTime);
      oscillator.stop(clickTime + 0.05);
    }
  }
}
