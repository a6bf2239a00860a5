// Change the page without disturbing whoever is typing or reading.

export const byId = (id) => document.getElementById(id);

export const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

export const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

/** Set text only if it differs, since setting it ends a selection and is read aloud again. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// A field changes the line breaks that it is given, so its own value cannot say what it holds.
const held = new WeakMap();
document.addEventListener("input", ({ target }) => held.set(target, target.value), { capture: true });

/** Set a field's value only if it holds another, since setting it moves the caret and forgets its undo. */
export function setValue(field, value) {
  if (held.get(field) !== value) field.value = value;
  held.set(field, value);
}

const drawnFrom = new WeakMap();

/** Fill an element with the server's HTML. Children that are unchanged keep their focus and what was opened in them. */
export function setChildren(parent, html) {
  const children = [...make("template", { innerHTML: html }).content.children];
  children.forEach((child, index) => {
    const [old, source] = [parent.children[index], child.outerHTML];
    if (drawnFrom.get(old) === source) return;
    drawnFrom.set(child, source);
    if (old) old.replaceWith(child);
    else parent.append(child);
  });
  while (parent.children.length > children.length) parent.lastElementChild.remove();
}

/** Scroll to an element's top, unless that is in the upper part of the window already. */
export function reveal(element) {
  const { top } = element.getBoundingClientRect();
  if (top < 0 || top > innerHeight * 0.6) element.scrollIntoView({ block: "start" });
}

/** Run `submit` when a form is sent, by its button or by Ctrl+Enter. */
export function onSubmit(form, submit) {
  form.onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  form.onkeydown = (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    form.requestSubmit();
  };
}
