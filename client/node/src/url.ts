import { badRequest } from "./errors.js";

const defaultPort = 5672;

/** The payload of AUTH. A token is a password without a user name. */
export interface Auth {
  username: string;
  password: string;
}

export interface Target {
  /** Each is host:port. */
  seeds: string[];
  secure: boolean;
  credentials: Auth | undefined;
}

/**
 * Reads melon[s]://[user:password@|:token@]host[:port][,host[:port]...].
 * Its errors quote none of the text, where a password with a stray character could be anywhere.
 */
export function parseUrl(url: string): Target {
  const [, scheme, userinfo, hosts] = /^(melons?):\/\/(?:(.*)@)?([^@]*?)\/?$/is.exec(url) ?? [];
  if (scheme === undefined || hosts === undefined) {
    throw badRequest("the URL must start with melon:// or melons://");
  }
  const seeds = hosts.split(",").map((text, i) => {
    const address = splitAddress(text.trim());
    if (!address) {
      throw badRequest(`host ${i + 1} of the URL is not a host, a host:port or an [IPv6 address]:port`);
    }
    return `${address.host.includes(":") ? `[${address.host}]` : address.host}:${address.port}`;
  });
  return { seeds, secure: scheme.toLowerCase() === "melons", credentials: userinfo ? parseUserinfo(userinfo) : undefined };
}

export function splitAddress(address: string): { host: string; port: number } | undefined {
  const [, bracketed, plain, digits] = /^(?:\[([\w:.%-]+)\]|([\w.-]+))(?::(\d{1,5}))?$/.exec(address) ?? [];
  const host = bracketed ?? plain;
  const port = digits === undefined ? defaultPort : Number(digits);
  return host !== undefined && port >= 1 && port <= 65535 ? { host, port } : undefined;
}

function parseUserinfo(userinfo: string): Auth {
  const [username = "", ...rest] = userinfo.split(":");
  try {
    return { username: decodeURIComponent(username), password: decodeURIComponent(rest.join(":")) };
  } catch {
    throw badRequest("the URL's credentials have a bad escape: write % as %25");
  }
}
