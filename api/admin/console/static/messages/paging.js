// Finds pages of a stream's messages. The API reads only forwards, and sequences may have gaps of any size.

/** @typedef {(from: number, limit: number) => Promise<Schema<"Message">[]>} Read */

export const pageSize = 25;

// A page ends early once its bodies, in base64, are this long.
const pageBudget = 4 << 20;

/**
 * The last messages below a sequence, oldest first. It reads ever wider ranges backwards,
 * and halves one that holds more than a read returns.
 * @param {Read} read
 * @param {number} first The stream's first sequence.
 * @param {number} below
 */
export async function pageBelow(read, first, below) {
  /** @type {Schema<"Message">[]} */
  let found = [];
  let size = 0;
  for (let end = below, span = pageSize; end > first && found.length < pageSize && size < pageBudget;) {
    const from = Math.max(first, end - span);
    const run = await read(from, Math.min(pageSize, end - from));
    const inside = run.filter(({ seq }) => seq < end);
    const last = run.at(-1)?.seq ?? end;
    if (last < end - 1 && ((await read(last + 1, 1))[0]?.seq ?? end) < end) {
      span = Math.ceil((end - from) / 2);
      continue;
    }
    found = [...inside, ...found];
    for (const { body } of inside) size += body.length;
    end = from;
    span *= inside.length === 0 ? 4 : 2;
  }
  return found.slice(-pageSize);
}
