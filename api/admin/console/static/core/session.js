// Who is logged in, and what that role may do.

import { asError, authorization, call, hasStatus } from "./api.js";
import { byteString } from "./bytes.js";
import { redraw } from "./dom.js";
import { currentPlace } from "./router.js";

export const defaultTenant = "$G";

export const session = {
  /** @type {Schema<"Identity"> | undefined} */
  identity: undefined,
  /** The first answer is awaited, so it is unknown whether a login is needed. */
  starting: true,
  /** Why there is no identity, if that is news to the user. */
  problem: "",
};

/** @type {(() => void) | undefined} */
let changed;

/**
 * @param {Schema<"Identity"> | undefined} identity
 * @param {string} problem
 */
function become(identity, problem = "") {
  Object.assign(session, { identity, problem, starting: false });
  changed?.();
}

/**
 * Logs in as the tab last did, or as a guest.
 * @param {() => void} onChange Called whenever the identity changes.
 */
export function startSession(onChange) {
  changed = onChange;
  void resume();
}

async function resume() {
  try {
    become(await call("GET /v1/whoami", {}));
  } catch (error) {
    const refused = hasStatus(error, 401, 403);
    const expected = refused && authorization.get() === null;
    if (refused) authorization.set(null);
    become(undefined, expected ? "" : asError(error).message);
    if (!refused) setTimeout(() => void (session.identity ?? resume()), 2000);
  }
}

/** @param {{user: string, password: string} | {token: string}} login */
export async function logIn(login) {
  const value =
    "token" in login
      ? `Bearer ${byteString(login.token)}`
      : `Basic ${btoa(byteString(`${login.user}:${login.password}`))}`;
  try {
    const identity = await call("GET /v1/whoami", { headers: [["Authorization", value]] });
    authorization.set(value);
    become(identity);
  } catch (error) {
    session.problem = asError(error).message;
    redraw();
  }
}

/** Forgets the credential, and shows the login form. */
export function logOut() {
  authorization.set(null);
  become(undefined);
}

/**
 * Logs out if an error says that the credential no longer counts.
 * @param {unknown} error
 */
export function noticeRefusal(error) {
  if (!hasStatus(error, 401) || !session.identity) return;
  authorization.set(null);
  become(undefined, `You were logged out: ${asError(error).message}`);
}

/** The tenant whose streams are shown: that of the address, for those who may choose. */
export function currentTenant() {
  const chosen = may("tenant.select") ? currentPlace().query.get("tenant") : null;
  return chosen === null || chosen === "" ? (session.identity?.tenant ?? defaultTenant) : chosen;
}

/** @type {Schema<"Role">[]} */
const roles = ["read", "app", "operator", "admin"];

/**
 * The least role for each action that the console offers. This only spares the user a refusal: the node decides.
 * @satisfies {Record<string, [role: Schema<"Role">, overCluster: boolean]>}
 */
const needs = /** @type {const} */ ({
  "message.publish": ["app", false],
  "message.redrive": ["operator", false],
  "stream.stepdown": ["operator", false],
  "audit.read": ["admin", false],
  "credential.list": ["admin", false],
  "cluster.monitor": ["read", true],
  "cluster.stepdown": ["operator", true],
  "cluster.rebalance": ["operator", true],
  "node.drain": ["operator", true],
  "tenant.select": ["admin", true],
});

/** @param {keyof typeof needs} action */
export function may(action) {
  const [role, overCluster] = needs[action];
  const { identity } = session;
  return (
    identity !== undefined && roles.indexOf(identity.role) >= roles.indexOf(role) && (identity.cluster || !overCluster)
  );
}
