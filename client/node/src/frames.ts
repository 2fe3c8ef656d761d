/** A frame is a 4-byte little-endian length, and then that many bytes of JSON. */
export interface Frame {
  type: string;
  /** It is 0 in a push. */
  corrId: number;
  payload: Payload;
}

export type Payload = Record<string, unknown>;

const headerBytes = 4;

/** No node sends more. A length beyond it means that the peer speaks another protocol. */
const maxInboundBytes = 128 << 20;

/** Returns the longest frame that a node reads, given the largest body that it takes. */
export function frameLimit(maxMessageSize: number): number {
  return headerBytes + 4 * Math.ceil(maxMessageSize / 3) + 16384;
}

/** The payload is JSON already, so that a retry does not encode a body again. */
export function encodeFrame(type: string, corrId: number, payload: string): Buffer {
  const text = `{"type":"${type}","corrId":${corrId},"payload":${payload}}`;
  const length = Buffer.byteLength(text);
  const frame = Buffer.allocUnsafe(headerBytes + length);
  frame.writeUInt32LE(length);
  frame.write(text, headerBytes);
  return frame;
}

/** Cuts a stream of bytes into frames. */
export class FrameReader {
  #chunks: Buffer[] = [];
  #size = 0;
  /** Chunks are joined only once there are this many bytes, so a long frame is copied once. */
  #needed = headerBytes;

  /** Yields the frames that a chunk completes, and throws at one that is malformed. */
  *read(chunk: Buffer): Generator<Frame> {
    this.#chunks.push(chunk);
    this.#size += chunk.length;
    if (this.#size < this.#needed) {
      return;
    }
    let rest = this.#chunks.length === 1 ? chunk : Buffer.concat(this.#chunks);
    while (rest.length >= (this.#needed = bytesNeeded(rest))) {
      yield decode(rest.toString("utf8", headerBytes, this.#needed));
      rest = rest.subarray(this.#needed);
    }
    this.#chunks = rest.length > 0 ? [rest] : [];
    this.#size = rest.length;
  }
}

function bytesNeeded(bytes: Buffer): number {
  const length = bytes.length < headerBytes ? 0 : bytes.readUInt32LE();
  if (length > maxInboundBytes) {
    throw new Error(`it announced a frame of ${length} bytes, so it is no queue listener`);
  }
  return headerBytes + length;
}

function decode(text: string): Frame {
  let frame: unknown;
  try {
    frame = JSON.parse(text);
  } catch {
    // The parser's message would quote a body.
    throw new Error("it sent a frame that is not JSON");
  }
  if (!isObject(frame) || typeof frame.type !== "string" || typeof frame.corrId !== "number") {
    throw new Error("it sent a frame without a type or a corrId");
  }
  return { type: frame.type, corrId: frame.corrId, payload: isObject(frame.payload) ? frame.payload : {} };
}

export function isObject(value: unknown): value is Payload {
  return typeof value === "object" && value !== null;
}

/** Reads a field that is a string. As on the nodes, one that is absent is empty. */
export function text(field: unknown): string {
  return typeof field === "string" ? field : "";
}

/** Reads a field that is a number. As on the nodes, one that is absent is 0. */
export function integer(field: unknown): number {
  return Number.isSafeInteger(field) ? (field as number) : 0;
}

export function list(field: unknown): unknown[] {
  return Array.isArray(field) ? field : [];
}
