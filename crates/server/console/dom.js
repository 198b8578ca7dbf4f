// Making elements, and bringing those on the page up to date. Text only ever becomes a text node.

const HANDLERS = ["onclick", "onsubmit", "onkeydown"];

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value == null) continue;
    if (HANDLERS.includes(name)) element[name] = value;
    else if (name === "style") element.style.cssText = value;
    else element.setAttribute(name, value === true ? "" : value);
  }
  for (const child of children.flat(Infinity)) {
    if (child !== false && child != null) element.append(child);
  }
  return element;
}

export const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Changes only what differs, so that focus, scrolling and half-typed text outlive an update.
export function patch(parent, children) {
  const fresh = [...h("div", {}, children).childNodes];
  const stale = [...parent.childNodes];
  stale.slice(fresh.length).forEach((node) => node.remove());
  fresh.forEach((node, position) => {
    const old = stale[position];
    if (!old) parent.append(node);
    else if (old.nodeName !== node.nodeName || old.id !== node.id) old.replaceWith(node);
    else if (old.nodeType === Node.TEXT_NODE) old.data === node.data || (old.data = node.data);
    else update(old, node);
  });
}

function update(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else if (name === "style") old.style.cssText = value;
    else old.setAttribute(name, value);
  }
  HANDLERS.forEach((name) => (old[name] = fresh[name]));
  patch(old, [...fresh.childNodes]);
}
