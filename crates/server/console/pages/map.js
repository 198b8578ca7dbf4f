// The hosts by failure domain, each filled by its nodes. In a large fleet a cell stands for several.

import { get, path, query } from "../api.js";
import { h } from "../dom.js";
import * as p from "../parts.js";

const STEPS = { ArrowLeft: "previousElementSibling", ArrowUp: "previousElementSibling", ArrowRight: "nextElementSibling", ArrowDown: "nextElementSibling" };

// A domain is one stop for the tab key, and the arrows move within it.
function step(event) {
  if (!STEPS[event.key]) return;
  event.preventDefault();
  event.target[STEPS[event.key]]?.focus();
}

// An application has the same colour everywhere. Reds and yellows are kept for trouble.
const hue = (name) => 140 + ([...name].reduce((hash, letter) => (hash * 31 + letter.charCodeAt(0)) % 100_003, 7) * 37) % 180;

function cell(domain, { first, after, hosts, fill, unhealthy, changing, nodes }, position) {
  const notes = [`${p.percent(fill)} full`, unhealthy && `${unhealthy} unhealthy`, changing && `${changing} coming or going`];
  const label = `${hosts > 1 ? `${hosts} hosts from ` : ""}${first}: ${notes.filter(Boolean).join(", ")}`;
  const part = ({ application, share }) => h("i", { title: application, style: `width: ${100 * share}%; --hue: ${hue(application ?? "")}` });
  return h(
    "a",
    {
      class: `cell ${unhealthy ? "bad" : changing ? "busy" : ""}`,
      href: hosts > 1 ? `#/hosts${query({ failure_domain: domain, after })}` : path`#/node/${first}`,
      style: `--fill: ${Math.round(100 * Math.min(fill, 1))}%`,
      tabindex: position ? -1 : 0,
      title: label,
      "aria-label": label,
    },
    nodes && [h("span", {}, h("b", {}, first.split(".")[0]), p.quiet(p.percent(fill))), h("span", { class: "parts" }, nodes.map(part))],
  );
}

function section({ name, hosts, fill, cells }) {
  const title = name ? h("a", { href: `#/map${query({ failure_domain: name })}` }, name) : "No failure domain";
  const grid = h("div", { class: cells[0].nodes ? "cells large" : "cells", onkeydown: step }, cells.map((it, position) => cell(name, it, position)));
  return p.card([title, " ", p.quiet(`${p.counted(hosts, "host")}, ${p.percent(fill)} full`)], grid);
}

function allDomains(domains) {
  const whole = ({ name, cells: [only] }, position) => {
    const element = cell(name, { ...only, first: name ?? "No failure domain", hosts: 1 }, position);
    element.setAttribute("href", name ? `#/map${query({ failure_domain: name })}` : "#/hosts");
    return element;
  };
  const title = [p.counted(domains.length, "failure domain"), " ", p.quiet("a cell is one")];
  return p.card(title, h("div", { class: "cells", onkeydown: step }, domains.map(whole)));
}

export async function map({ failure_domain }) {
  const { hosts_per_cell, domains } = await get("/zone/v1/map", { failure_domain });
  const key = (kind, fill, text) => h("span", {}, h("i", { class: `cell ${kind}`, style: `--fill: ${fill}%` }), text);
  const legend = [key("", 0, "empty"), key("", 100, "full"), key("busy", 50, "coming or going"), key("bad", 50, "unhealthy")];
  return [
    p.heading(failure_domain ?? "Fleet map", hosts_per_cell > 1 && p.quiet(`a cell is ${hosts_per_cell} hosts`), h("div", { class: "legend" }, legend)),
    hosts_per_cell ? h("div", { class: "columns domains" }, domains.map(section)) : allDomains(domains),
    !domains.length && p.empty("There are no hosts."),
  ];
}
