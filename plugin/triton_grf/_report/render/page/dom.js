// The report, and ways to build nodes. Strings reach the document only as text nodes and attribute values.
"use strict";

const byId = (id) => document.getElementById(id);
const report = JSON.parse(byId("data").textContent);
const STATUSES = {
  clean: "clean", large: "clean in a large mode", spills: "spilling", skipped: "skipped", failed: "failed",
};
const figure = (number) => number.toLocaleString("en-US");
const plural = (count, noun) => `${figure(count)} ${noun}${count === 1 ? "" : "s"}`;

function filled(node, attributes, ...children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

const element = (tag, className, ...children) =>
  filled(document.createElement(tag), className ? { class: className } : {}, children);
const shape = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const badge = (tone, text = tone) => element("span", `badge ${tone}`, text);
const part = (name, heading, ...body) => element("div", `part ${name}`, element("h3", "", heading), body);
const refill = (node, ...children) => node.replaceChildren(filled(new DocumentFragment(), {}, children));

function button(className, onClick, ...children) {
  const node = element("button", className, children);
  node.addEventListener("click", onClick);
  return node;
}

// The class that colours a kernel. One that does not spill but has a finding is not yet well.
const toneOf = ({ status, findings, fails }) =>
  fails ? "failed" : findings && status !== "spills" ? "finding" : status;
