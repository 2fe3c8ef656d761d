// Lists that are searched and paged. Both are kept in the address.

import { h } from "../core/dom.js";
import { count } from "../core/format.js";
import { valueOf } from "../core/forms.js";
import { parameter, remember } from "../core/router.js";
import { icon } from "./icons.js";
import { button } from "./parts.js";
import { empty, loaded } from "./states.js";

/** @import { Scope } from "../core/scope.js" */

const typingPause = 200;

/** Which part of a list is wanted. */
export class Paging {
  search = "";
  offset = 0;
  /** @type {(() => void) | undefined} */
  onChange;
  #noun;
  #inAddress;
  #timer = 0;

  /**
   * @param {string} noun In the plural.
   * @param {{limit?: number, inAddress?: boolean}} [options] Only one list of a page can be in the address.
   */
  constructor(noun, { limit = 25, inAddress = true } = {}) {
    this.limit = limit;
    this.#noun = noun;
    this.#inAddress = inAddress;
    if (inAddress) {
      this.search = parameter("search");
      this.offset = /^\d{1,9}$/.test(parameter("offset")) ? Number(parameter("offset")) : 0;
    }
  }

  /**
   * @param {number} offset
   * @param {number} [delay]
   */
  #go(offset, delay = 0) {
    this.offset = offset;
    if (this.#inAddress) remember({ search: this.search, offset: offset ? String(offset) : "" });
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.onChange?.(), delay);
  }

  /**
   * Steps back from a page that no longer exists, and says whether it did.
   * @param {number} total
   */
  fit(total) {
    if (this.offset === 0 || this.offset < total) return false;
    this.offset = Math.max(0, Math.ceil(total / this.limit) - 1) * this.limit;
    return true;
  }

  searchBox() {
    const label = `Search ${this.#noun}`;
    const oninput = (/** @type {Event} */ event) => {
      this.search = valueOf(event).trim();
      this.#go(0, typingPause);
    };
    const props = { type: "search", placeholder: label, "aria-label": label, spellcheck: "false", autocomplete: "off" };
    return h("div.search", {}, icon("search"), h("input", { ...props, value: this.search, oninput }));
  }

  /**
   * Draws a page with its footer, or says why there is nothing.
   * @template Row
   * @param {{rows: Row[], total: number, offset: number, search: string}} page
   * @param {(rows: Row[]) => View} draw
   * @param {View} [advice] How to make the first.
   * @returns {View}
   */
  show({ rows, total, offset, search }, draw, advice) {
    if (total === 0) {
      return search ? empty(`No ${this.#noun} match “${search}”`) : empty(`No ${this.#noun}`, advice);
    }
    return [draw(rows), this.footer(total, offset)];
  }

  /**
   * @param {number} total
   * @param {number} offset
   */
  footer(total, offset) {
    const end = Math.min(offset + this.limit, total);
    const back = () => this.#go(Math.max(0, this.offset - this.limit));
    const on = () => this.#go(this.offset + this.limit);
    return (
      (total > this.limit || offset > 0) &&
      h(
        "footer.pager",
        {},
        h("span", { role: "status" }, `${count(offset + 1)}–${count(end)} of ${count(total)} ${this.#noun}`),
        button("", back, { icon: "left", look: "small", label: "Previous page", disabled: offset === 0 }),
        button("", on, { icon: "right", look: "small", label: "Next page", disabled: end >= total }),
      )
    );
  }

  /**
   * As show, for a list that the API gives whole.
   * @template Row
   * @param {Row[]} all
   * @param {(row: Row) => string} textOf What is searched.
   * @param {(rows: Row[]) => View} draw
   * @param {View} [advice]
   */
  showPartOf(all, textOf, draw, advice) {
    const wanted = this.search.toLowerCase();
    const found = wanted ? all.filter((row) => textOf(row).toLowerCase().includes(wanted)) : all;
    this.fit(found.length);
    const { offset, search } = this;
    return this.show(
      { rows: found.slice(offset, offset + this.limit), total: found.length, offset, search },
      draw,
      advice,
    );
  }
}

/**
 * A list that the node searches and pages.
 * @template {string} Field
 * @template Row
 * @param {Scope} scope
 * @param {Paging} paging
 * @param {Field} field The one of the reply that has the rows.
 * @param {(query: ListQuery) => Promise<Record<Field, Row[]> & {total: number}>} load
 */
export function remoteList(scope, paging, field, load) {
  const resource = scope.poll(async () => {
    for (;;) {
      const { search, offset, limit } = paging;
      const reply = await load({ search, offset, limit });
      /** @type {Row[]} */
      const rows = reply[field];
      if (search !== paging.search || !paging.fit(reply.total)) return { rows, total: reply.total, search, offset };
    }
  });
  paging.onChange = resource.refresh;
  return {
    resource,
    searchBox: () => paging.searchBox(),
    /**
     * @param {(rows: Row[]) => View} draw
     * @param {View} [advice]
     */
    view: (draw, advice) => loaded(resource, (page) => paging.show(page, draw, advice)),
  };
}
