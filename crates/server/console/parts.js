// What pages are made of.

import { path, query } from "./api.js";
import { h } from "./dom.js";

export const number = (value) => value.toLocaleString("en", { maximumFractionDigits: value < 100 ? 2 : 0 });
export const percent = (share) => `${Math.round(100 * share)} %`;
export const dollars = (value) => value.toLocaleString("en", { style: "currency", currency: "USD" });
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const sum = (values) => values.reduce((total, value) => total + value, 0);

// A name at the start keeps its spelling.
export const sentence = (text) => text.replace(/^[a-z](?=[A-Za-z]*(?:[ ,]|$))/, (letter) => letter.toUpperCase());

export const size = ({ vcpu, memory_gb, disk_gb, gpu_count }) =>
  `${number(vcpu)} vcpu · ${number(memory_gb)} GB · ${number(disk_gb)} GB disk` +
  (gpu_count ? ` · ${counted(gpu_count, "GPU")}` : "");

export function time(at) {
  const date = new Date(at);
  const seconds = (date - Date.now()) / 1000;
  const units = Object.entries({ day: 86400, hour: 3600, minute: 60 });
  const [unit, length] = units.find(([, length]) => Math.abs(seconds) >= length) ?? ["second", 1];
  const words = new Intl.RelativeTimeFormat("en", { numeric: "auto" }).format(Math.round(seconds / length), unit);
  return h("time", { datetime: date.toISOString(), title: date.toLocaleString() }, words);
}

export const nodeLink = (name) => name && h("a", { href: path`#/node/${name}` }, name);
export const applicationLink = (id) => id && h("a", { href: path`#/application/${id}` }, id);

// A subject is a hostname, an application or a phrase, and the search knows which.
export const subjectLink = (name) =>
  /^[\w.-]+$/.test(name) && name !== "zone" ? h("a", { href: path`#/go/${name}` }, name) : name;

const TONES = {
  good: ["active", "ready", "ideal", "add", "activate", "on"],
  busy: ["provisioned", "reserved", "waiting", "rescaling", "retired", "retire", "dirty", "inactive", "rolling"],
  bad: ["failed", "refused", "insufficient", "down", "delete", "short", "overdue", "failing"],
};

export const badge = (word) =>
  h("span", { class: `badge ${Object.keys(TONES).find((tone) => TONES[tone].includes(word)) ?? ""}` }, word);

export const quiet = (...text) => h("span", { class: "quiet" }, text);
export const empty = (text) => h("p", { class: "empty" }, text);
export const notice = (tone, ...text) => h("p", { class: `notice ${tone}` }, h("span", {}, text));

export const card = (title, ...content) => h("section", { class: "card" }, title && h("h2", {}, title), content);

export const heading = (title, beside, actions) =>
  h("div", { class: "heading" }, h("h1", {}, title), beside, h("div", { class: "actions" }, actions));

export const bar = (share, label) =>
  h(
    "span",
    { class: "bar", role: "img", "aria-label": label ?? percent(share) },
    h("span", { style: `width: ${100 * Math.min(share || 0, 1)}%` }),
  );

export function usage(used, all) {
  const resources = { vcpu: "vcpu", memory_gb: "Memory, GB", disk_gb: "Disk, GB", gpu_count: "GPUs" };
  const row = ([key, name]) => [
    h("span", {}, name),
    bar(used[key] / all[key]),
    quiet(`${number(used[key])} of ${number(all[key])}`),
  ];
  const rows = Object.entries(resources).filter(([key]) => all[key] > 0);
  return rows.length ? h("div", { class: "usage" }, rows.map(row)) : empty("No host is in service.");
}

export const facts = (entries) =>
  h(
    "dl",
    {},
    Object.entries(entries)
      .filter(([, value]) => value)
      .map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]),
  );

// `columns` has a function for each title. A column in which every cell is empty is left out.
export function table(items, columns, ifNone) {
  if (!items.length) return empty(ifNone);
  const filled = Object.entries(columns).map(([title, cell]) => [title, items.map(cell)]);
  const used = filled.filter(([, cells]) => cells.some((cell) => cell || cell === 0));
  const head = h("tr", {}, used.map(([title]) => h("th", { scope: "col" }, title)));
  const rows = items.map((_, row) => h("tr", {}, used.map(([, cells]) => h("td", {}, cells[row]))));
  return h("div", { class: "scroll" }, h("table", {}, h("thead", {}, head), h("tbody", {}, rows)));
}

export const PAGE = 100;

export function pager(route, parameters, next) {
  const link = (after, text) => h("a", { class: "button", href: `#/${route}${query({ ...parameters, after })}` }, text);
  const links = [parameters.after && link(null, "First page"), next && link(next, "Next page")].filter(Boolean);
  return links.length > 0 && h("nav", { class: "pager", "aria-label": "Pages" }, links);
}
