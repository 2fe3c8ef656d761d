import { badRequest, FlotillaError, RefusedError, UnavailableError } from "./errors.js";
import type { ConnectOptions, Credentials } from "./options.js";
import type { Auth } from "./url.js";

/** Supplies a client's connections with credentials, and remembers the last that were revoked. */
export class Logins {
  readonly #source: () => Promise<string>;
  #revoked: string | undefined;

  constructor(option: ConnectOptions["credentials"], ofUrl: Auth | undefined) {
    if (typeof option === "function") {
      this.#source = async () => encode(await ask(option));
    } else {
      const fixed = encode(option ?? ofUrl);
      this.#source = () => Promise.resolve(fixed);
    }
  }

  /** Returns the payload of the next AUTH, which is empty for none. */
  next(): Promise<string> {
    return this.#source();
  }

  revoked(login: string): void {
    this.#revoked = login;
  }

  /** At a login, a node cannot tell a credential that it has forgotten from a wrong one. */
  explain(login: string, failure: unknown): unknown {
    const known = login === this.#revoked && failure instanceof FlotillaError && failure.code === "unauthenticated";
    return known ? new RefusedError("revoked", "the credential has been revoked") : failure;
  }
}

async function ask<T>(callback: () => T | Promise<T>): Promise<T> {
  try {
    return await callback();
  } catch (cause) {
    throw new UnavailableError("unavailable", `cannot get the credentials: ${String(cause)}`, { cause });
  }
}

function encode(credentials: Credentials | undefined): string {
  if (!credentials) {
    return "";
  }
  const { username, password, token }: { username?: unknown; password?: unknown; token?: unknown } = credentials;
  if (typeof token === "string" && token !== "" && username === undefined && password === undefined) {
    return JSON.stringify({ username: "", password: token });
  }
  if (token === undefined && typeof username === "string" && typeof password === "string") {
    return JSON.stringify({ username, password });
  }
  throw badRequest("the credentials must have a username and a password, or else a token");
}
