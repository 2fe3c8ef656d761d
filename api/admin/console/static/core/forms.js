// Reads what the user has entered.

/**
 * The value of the control that an event is about.
 * @param {Event} event
 */
export function valueOf({ target }) {
  return target instanceof HTMLInputElement || target instanceof HTMLSelectElement ? target.value : "";
}

/**
 * Makes a form's submit listener.
 * @param {(form: FormData) => void} handle
 * @returns {(event: Event) => void}
 */
export function submitted(handle) {
  return (event) => {
    event.preventDefault();
    if (event.target instanceof HTMLFormElement) handle(new FormData(event.target));
  };
}

/**
 * @param {FormData} form
 * @param {string} name
 */
export function textOf(form, name) {
  const value = form.get(name);
  return typeof value === "string" ? value : "";
}
