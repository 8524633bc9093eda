// Builds and updates elements. Strings only ever become text nodes or attribute values, so no name
// of a model, channel or body can turn into markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {(Node | string)[]} children
 */
export function el(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} label
 * @param {(event: MouseEvent) => void} onClick
 * @param {string} style
 * @param {string} [name] for a screen reader, if the label alone does not say what it does
 */
export function button(label, onClick, style = "", name) {
  const element = el("button", { type: "button", class: style }, label);
  element.ariaLabel = name ?? null;
  element.addEventListener("click", onClick);
  return element;
}

/** @param {string} label @param {Record<string, string>} options @param {string} chosen */
export function select(label, options, chosen) {
  const entries = Object.entries(options).map(([value, text]) => el("option", { value }, text));
  const element = el("select", { "aria-label": label }, ...entries);
  element.value = chosen;
  return element;
}

/**
 * Leaves equal text alone, so that a selection survives and a screen reader does not repeat it.
 * @param {Element} element
 * @param {string} text
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/**
 * A name that wraps after its separators. Names are never cut: long ones differ at either end, or
 * in the middle.
 * @param {string} name
 */
export function breakable(name) {
  return name.split(/(?<=[_/.])/).flatMap((part, index) => (index ? [el("wbr"), part] : [part]));
}

/** @param {string} title @param {string} hint @param {(Node | string)[]} content */
export function panel(title, hint, ...content) {
  const head = el("header", {}, el("h2", {}, title), el("p", { class: "hint" }, hint));
  return el("section", { class: "panel", "aria-label": title }, head, ...content);
}

/** A bar that is filled to a share from 0 to 1. It always stands beside its number. */
export function meter() {
  const fill = el("span");
  return {
    element: el("span", { class: "meter", "aria-hidden": "true" }, fill),
    /** @param {number | null | undefined} share */
    set(share) {
      fill.style.width = `${100 * Math.min(Math.max(share ?? 0, 0), 1)}%`;
    },
  };
}

/**
 * Keeps one child of `parent` for each item. A child lives as long as its key, so it keeps the
 * keyboard's focus while the list is updated.
 * @template Item
 * @param {HTMLElement} parent
 * @param {(item: Item) => string | number} keyOf
 * @param {(item: Item) => {element: HTMLElement, update(item: Item): void}} create
 */
export function keyedList(parent, keyOf, create) {
  /** @type {Map<string | number, ReturnType<typeof create>>} */
  const rows = new Map();
  return (/** @type {Item[]} */ items) => {
    const focused = document.activeElement;
    const keys = new Set(items.map(keyOf));
    for (const [key, row] of rows) {
      if (keys.has(key)) continue;
      row.element.remove();
      rows.delete(key);
    }
    let next = parent.firstElementChild;
    for (const item of items) {
      const row = rows.get(keyOf(item)) ?? create(item);
      rows.set(keyOf(item), row);
      row.update(item);
      if (row.element === next) next = next.nextElementSibling;
      else parent.insertBefore(row.element, next);
    }
    if (focused instanceof HTMLElement && focused !== document.activeElement) {
      focused.focus({ preventScroll: true }); // moving an element takes its focus away
    }
  };
}
