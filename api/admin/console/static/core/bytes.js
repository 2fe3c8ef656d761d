// Converts between text, bytes and base64, and hands bytes to the user.

/** @param {string} base64 */
export function fromBase64(base64) {
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < binary.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}

/**
 * The number of bytes that padded base64 stands for.
 * @param {string} base64
 */
export function decodedSize(base64) {
  return Math.floor((base64.length - (/=*$/.exec(base64.slice(-2))?.[0].length ?? 0)) * 0.75);
}

/**
 * Text as UTF-8, a character for each byte, as btoa and HTTP headers take it.
 * @param {string} text
 */
export function byteString(text) {
  return Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join("");
}

/**
 * Returns undefined unless the bytes are UTF-8 without control characters.
 * @param {Uint8Array} bytes
 * @param {boolean} [cut] They are only the start, and may end within a character.
 */
export function asText(bytes, cut = false) {
  try {
    const text = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes, { stream: cut });
    return /[^\P{Cc}\t\n\r]/u.test(text) ? undefined : text;
  } catch {
    return undefined;
  }
}

/**
 * Saves a file. Its type keeps the browser from showing it as a page.
 * @param {string} name
 * @param {BlobPart} content
 */
export function download(name, content) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
