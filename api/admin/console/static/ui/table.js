// Tables of data.

import { h } from "../core/dom.js";

/**
 * @template Row
 * @param {string} label
 * @param {(Column<Row> | false)[]} allColumns
 * @param {Row[]} rows
 * @param {(row: Row) => Props} propsOf They must have a key, so that a row keeps its focus when others come and go.
 * @param {(row: Row) => View} [detailOf] What a row that is open shows beneath it.
 */
export function table(label, allColumns, rows, propsOf, detailOf) {
  const columns = allColumns.filter((column) => column !== false);
  const head = columns.map(({ title, kind }) =>
    h("th", { scope: "col", class: kind }, kind === "control" ? h("span.unseen", {}, title) : title),
  );
  const body = rows.flatMap((row) => {
    const props = propsOf(row);
    const detail = detailOf?.(row);
    return [
      h(
        "tr",
        props,
        columns.map(({ cell, kind }) => h("td", { class: kind }, cell(row))),
      ),
      detail && h("tr.detail", { key: `detail ${String(props.key)}` }, h("td", { colspan: columns.length }, detail)),
    ];
  });
  return h(
    "div.scroll",
    {},
    h("table.data", { "aria-label": label }, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body)),
  );
}
