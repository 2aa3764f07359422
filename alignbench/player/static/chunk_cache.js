// Decoded audio chunks. Only the most recently used ones stay in memory.

import { fetchResource } from "./http.js";

const CHUNKS_PER_RECORDING = 4;
const EXTRA_CHUNKS = 16;

export class ChunkCache {
  /** @type {Map<string, {promise: Promise<AudioBuffer>, buffer?: AudioBuffer}>} Oldest first. */
  entries = new Map();
  loadCount = 0;
  onLoad = () => {};

  /** @param {import("./model.js").ViewDocument} view
   * @param {BaseAudioContext} context */
  constructor(view, context) {
    this.view = view;
    this.context = context;
    this.capacity = CHUNKS_PER_RECORDING * view.recordings.length + EXTRA_CHUNKS;
  }

  /** Return the index of the chunk of `recording` that contains `seconds`, or of the nearest.
   * @param {number} recording
   * @param {number} seconds */
  getIndex(recording, seconds) {
    const { sample_rate, chunk_samples, recordings } = this.view;
    const index = Math.floor(Math.round(Math.max(seconds, 0) * sample_rate) / chunk_samples);
    return Math.min(index, recordings[recording].chunk_peaks.length - 1);
  }

  /** Return the chunk's entry, and start loading it if necessary.
   * @param {number} recording
   * @param {number} index */
  requestChunk(recording, index) {
    const url = `audio/${recording}/${index}.${this.view.audio_format}`;
    const entry = this.entries.get(url) ?? this.#createEntry(url);
    this.entries.delete(url);
    this.entries.set(url, entry);
    for (const oldUrl of this.entries.keys()) {
      if (this.entries.size <= this.capacity) break;
      this.entries.delete(oldUrl);
    }
    return entry;
  }

  /** @param {string} url */
  #createEntry(url) {
    const promise = fetchResource(url)
      .then((response) => response.arrayBuffer())
      .then((bytes) => this.context.decodeAudioData(bytes));
    /** @type {{promise: Promise<AudioBuffer>, buffer?: AudioBuffer}} */
    const entry = { promise };
    promise.then(
      (buffer) => {
        entry.buffer = buffer;
        this.loadCount++;
        this.onLoad();
      },
      () => setTimeout(() => this.entries.delete(url), 1000), // allow a retry
    );
    return entry;
  }
}
