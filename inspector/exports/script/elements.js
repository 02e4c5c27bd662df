// Creates the page's elements. Names from the program are inserted only as text nodes.
"use strict";

const SVG_TAGS = ["svg", "g", "rect", "text", "path", "line"];

function element(tag, attributes, ...children) {
  const made = SVG_TAGS.includes(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag)
                                      : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function button(name, text, onclick) {
  return Object.assign(element("button", {type: "button", class: name}, text), {onclick});
}

// Calls the function that `actions` has for a key. The browser keeps its own shortcuts.
function handleKeys(target, actions) {
  target.addEventListener("keydown", event => {
    if (!Object.hasOwn(actions, event.key) || event.ctrlKey || event.altKey || event.metaKey) return;
    event.preventDefault();
    actions[event.key](event);
  });
}

function onWidthChange(container, draw) {
  let width = container.clientWidth;
  addEventListener("resize", () => {
    hideTooltip();
    if (container.clientWidth !== width) draw();
    width = container.clientWidth;
  });
}

const tooltip = document.body.appendChild(element("div", {id: "tooltip", role: "status", hidden: ""}));

// Shows lines of text beside a point of the window, and wholly inside the window.
function showTooltip(lines, x, y) {
  const GAP = 14, {clientWidth, clientHeight} = document.documentElement;
  tooltip.replaceChildren(...lines.map(line => element("div", {}, line)));
  tooltip.hidden = false;
  tooltip.style.left = "0";
  const {width, height} = tooltip.getBoundingClientRect();
  const top = y + GAP + height <= clientHeight ? y + GAP : Math.max(y - 2 * GAP - height, 0);
  tooltip.style.left = `${scrollX + Math.max(Math.min(x + GAP, clientWidth - width - 4), 0)}px`;
  tooltip.style.top = `${scrollY + top}px`;
}

function hideTooltip() {
  tooltip.hidden = true;
}
