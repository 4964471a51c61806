// Makes one tree like another, and keeps focus, typed text and what is unfolded.

/**
 * @param {Element} shown
 * @param {Element | DocumentFragment} wanted
 * @param {boolean} keepsPinned Leaves each `data-pinned` element as it is.
 */
export function morphChildren(shown, wanted, keepsPinned) {
  const ids = new Set([...wanted.children].map(idOf));
  /** @type {Map<string, Element>} */
  const byId = new Map();
  for (const child of [...shown.children].filter(idOf)) {
    if (ids.has(idOf(child))) byId.set(idOf(child), child);
    else child.remove();
  }
  let next = shown.firstChild;
  for (const child of [...wanted.childNodes]) {
    const match = idOf(child) ? byId.get(idOf(child)) : next;
    if (!match || match.nodeName !== child.nodeName || idOf(match) !== idOf(child)) {
      shown.insertBefore(child, next);
      continue;
    }
    // Moving an element would take its focus, so what has no id and stands before it goes instead.
    while (next && next !== match && !idOf(next)) next = removed(next);
    if (next === match) next = match.nextSibling;
    else shown.insertBefore(match, next);
    morph(match, child, keepsPinned);
  }
  while (next) next = removed(next);
}

/** @param {Node} node */
function idOf(node) {
  return node instanceof Element ? (node.getAttribute("id") ?? "") : "";
}

/**
 * Returns the node that has followed it.
 * @param {ChildNode} node
 */
function removed(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

/**
 * @param {Node} shown
 * @param {Node} wanted
 * @param {boolean} keepsPinned
 */
function morph(shown, wanted, keepsPinned) {
  if (!(shown instanceof Element && wanted instanceof Element)) {
    if (shown.nodeValue !== wanted.nodeValue) shown.nodeValue = wanted.nodeValue;
    return;
  }
  if (shown.hasAttribute("data-own") || (keepsPinned && shown.hasAttribute("data-pinned"))) return;
  for (const name of new Set([...shown.getAttributeNames(), ...wanted.getAttributeNames()])) {
    const value = wanted.getAttribute(name);
    if (name === "open" || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  morphChildren(shown, wanted, keepsPinned);
}
