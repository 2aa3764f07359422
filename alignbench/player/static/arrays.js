// Searching and interpolating sorted arrays.

/** @param {number} value
 * @param {number} low
 * @param {number} high */
export function clamp(value, low, high) {
  return Math.max(low, Math.min(high, value));
}

/** Return the number of `items`, which are sorted by `getKey`, whose key is at most `value`.
 * @template T
 * @param {readonly T[]} items
 * @param {number} value
 * @param {(item: T) => number} getKey */
export function bisect(items, value, getKey) {
  let low = 0;
  let high = items.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (getKey(items[middle]) <= value) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Map `value` from column `source` of `rows` to column `target`, clamping at the ends.
 * @param {number[][]} rows
 * @param {number} value
 * @param {number} source
 * @param {number} target */
export function interpolate(rows, value, source, target) {
  const count = bisect(rows, value, (row) => row[source]);
  const left = rows[Math.max(count - 1, 0)];
  const right = rows[Math.min(count, rows.length - 1)];
  const width = right[source] - left[source];
  return (
    left[target] + (width && ((value - left[source]) / width) * (right[target] - left[target]))
  );
}

/** Return the first of `items` with the minimum cost; `undefined` if there are none.
 * @template T
 * @param {readonly T[]} items
 * @param {(item: T) => number} getCost */
export function findMinimum(items, getCost) {
  const costs = items.map(getCost);
  return items[costs.reduce((best, cost, index) => (cost < costs[best] ? index : best), 0)];
}

/** Return the start and stop index of each run of ones in `values`.
 * @param {Uint8Array} values */
export function findRuns(values) {
  const runs = [];
  for (let start = values.indexOf(1); start >= 0; start = values.indexOf(1, start)) {
    const stop = values.indexOf(0, start);
    runs.push([start, stop < 0 ? values.length : stop]);
    start = runs[runs.length - 1][1];
  }
  return runs;
}
