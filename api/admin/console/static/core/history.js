// The last minutes of something that is sampled, for a chart.

/** How far back a history goes, in milliseconds. */
export const historySpan = 5 * 60_000;

/** Samples that are further apart have an outage between them. */
export const longestStep = 5000;

/** @template T */
export class History {
  /**
   * Oldest first. The times are the browser's, since a node's clock may differ.
   * @type {{time: number, value: T}[]}
   */
  samples = [];

  /** @param {T} value */
  add(value) {
    const time = Date.now();
    this.samples = [...this.samples.filter((sample) => sample.time > time - historySpan), { time, value }];
  }

  /** The newest value, unless it is too old to pass for the present one. */
  get latest() {
    const last = this.samples.at(-1);
    return last && Date.now() - last.time <= longestStep ? last.value : undefined;
  }
}
