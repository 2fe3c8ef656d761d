// Draws views into the document. A redraw changes only what differs, so focus, selections
// and typed text survive it. Strings become text nodes or attribute values, and never markup.

const svgNamespace = "http://www.w3.org/2000/svg";

/**
 * @typedef {object} Drawn
 * @property {Element | Text} node
 * @property {Tag | string} view
 * @property {Map<string, Drawn>} children
 */

/**
 * Describes an element. The selector is its name and any classes, such as "td.number".
 * @param {string} selector
 * @param {Props} [props]
 * @param {...View} children
 * @returns {Tag}
 */
export function h(selector, props = {}, ...children) {
  const [name = "div", ...classes] = selector.split(".");
  if (typeof props.class === "string") classes.push(props.class);
  return { name, props: { ...props, class: classes.join(" ") || undefined }, children };
}

/** @type {(() => void) | undefined} */
let draw;
let due = false;

/**
 * @param {Element} root
 * @param {() => View} view
 */
export function mount(root, view) {
  /** @type {Map<string, Drawn>} */
  let drawn = new Map();
  draw = () => {
    const focused = document.activeElement;
    drawn = drawChildren(root, drawn, [view()]);
    if (focused instanceof HTMLElement && document.activeElement === document.body) {
      // The element was moved, which blurs it, or is gone.
      (focused.isConnected ? focused : document.querySelector("main"))?.focus({ preventScroll: true });
    }
  };
  redraw();
}

/** Draws again, once the running code has finished. Every listener is followed by one. */
export function redraw() {
  if (due) return;
  due = true;
  queueMicrotask(() => {
    due = false;
    draw?.();
  });
}

/**
 * Keys each view by its place in the nested lists, so that one that comes or goes shifts no other.
 * @param {View[]} views
 * @param {string} prefix
 * @param {Map<string, Tag | string>} flat
 */
function flatten(views, prefix, flat) {
  views.forEach((view, i) => {
    if (Array.isArray(view)) {
      flatten(view, `${prefix}${i}.`, flat);
    } else if (typeof view === "string" || typeof view === "number") {
      flat.set(`${prefix}${i}`, String(view));
    } else if (view) {
      const { key } = view.props;
      const id = typeof key === "string" || typeof key === "number" ? `=${key}` : i;
      flat.set(`${prefix}${id} ${view.name}`, view);
    }
  });
  return flat;
}

/**
 * @param {Element} parent
 * @param {Map<string, Drawn>} before
 * @param {View[]} views
 */
function drawChildren(parent, before, views) {
  const wanted = flatten(views, "", new Map());
  for (const [key, { node }] of before) {
    if (!wanted.has(key)) node.remove();
  }
  /** @type {Map<string, Drawn>} */
  const after = new Map();
  let next = parent.firstChild;
  for (const [key, view] of wanted) {
    const drawn = before.get(key) ?? create(parent, view);
    if (drawn.node === next) next = next.nextSibling;
    else parent.insertBefore(drawn.node, next);
    update(drawn, view);
    if (!before.has(key) && typeof view !== "string" && view.props.mounted)
      drawn.node.dispatchEvent(new Event("mounted"));
    after.set(key, drawn);
  }
  return after;
}

/**
 * @param {Element} parent
 * @param {Tag | string} view
 * @returns {Drawn}
 */
function create(parent, view) {
  if (typeof view === "string") return { node: new Text(), view: "", children: new Map() };
  const svg = view.name === "svg" || parent.namespaceURI === svgNamespace;
  const node = svg ? document.createElementNS(svgNamespace, view.name) : document.createElement(view.name);
  return { node, view: { name: view.name, props: {}, children: [] }, children: new Map() };
}

/**
 * @param {Drawn} drawn
 * @param {Tag | string} view
 */
function update(drawn, view) {
  const { node, view: old } = drawn;
  if (old === view) return;
  drawn.view = view;
  if (typeof view === "string") {
    node.nodeValue = view;
  } else if (node instanceof Element && typeof old !== "string") {
    for (const name of Object.keys({ ...old.props, ...view.props })) {
      const value = view.props[name];
      if (typeof value === "function") listen(drawn, name);
      else if (name === "checked" && node instanceof HTMLInputElement) node.checked = value === true;
      else if (name !== "key" && value !== old.props[name]) setAttribute(node, name, value);
    }
    drawn.children = drawChildren(node, drawn.children, view.children);
  }
}

/**
 * @param {Element} element
 * @param {string} name
 * @param {string | number | boolean | undefined} value
 */
function setAttribute(element, name, value) {
  const spelt = name.startsWith("aria-") || typeof value !== "boolean";
  if (value === undefined) element.removeAttribute(name);
  else if (spelt) element.setAttribute(name, String(value));
  else element.toggleAttribute(name, value);
}

/** @type {WeakMap<Drawn, Set<string>>} */
const listening = new WeakMap();

/**
 * Adds one listener for good, which calls the function of the latest view.
 * @param {Drawn} drawn
 * @param {string} name
 */
function listen(drawn, name) {
  const names = listening.get(drawn) ?? new Set();
  if (names.has(name)) return;
  listening.set(drawn, names.add(name));
  drawn.node.addEventListener(name.replace(/^on/, ""), (event) => {
    const listener = typeof drawn.view === "string" ? undefined : drawn.view.props[name];
    if (typeof listener !== "function") return;
    listener(event);
    if (name !== "mounted") redraw();
  });
}
