// Signing in, choosing the page that the address names, and keeping it current.

import { events, get, query, session } from "./api.js";
import { h, patch } from "./dom.js";
import { application, applications } from "./pages/applications.js";
import { history } from "./pages/events.js";
import { flags } from "./pages/flags.js";
import { go, hosts, node, nodes, search } from "./pages/fleet.js";
import { jobs } from "./pages/jobs.js";
import { map } from "./pages/map.js";
import { overview } from "./pages/overview.js";
import { empty, heading, notice, quiet, sentence } from "./parts.js";

const PAGES = { overview, map, hosts, nodes, node, applications, application, jobs, flags, events: history, search, go };
const MENU = ["overview", "map", "applications", "hosts", "nodes", "jobs", "flags", "events"];
const TENANTS_MENU = ["applications", "nodes"];

// Health and load change without a commit.
const LONGEST_PAUSE = 5000;

const shell = document.getElementById("shell");
const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const menu = () => (session.readsAll ? MENU : TENANTS_MENU);
const brand = () => [h("img", { src: "console/icon.svg", alt: "" }), "noderepo"];

let running = new AbortController();
let wake = () => {};

function place() {
  const [, page, name = "", parameters] = location.hash.match(/^#?\/?([^/?]*)\/?([^?]*)\??(.*)/s);
  return { page: page || menu()[0], name, parameters: Object.fromEntries(new URLSearchParams(parameters)) };
}

function frame(content, problem) {
  const { page, name } = place();
  const link = (to) => h("a", { href: `#/${to}`, "aria-current": to === page && "page" }, sentence(to));
  const seek = (event) => {
    event.preventDefault();
    location.hash = `#/search${query({ search: event.target.elements.search.value.trim() })}`;
  };
  const skip = () => shell.querySelector("main").focus();
  patch(shell, [
    h("button", { class: "skip", type: "button", onclick: skip }, "Skip to the content"),
    h(
      "header",
      {},
      h("a", { class: "brand", href: "#/" }, brand()),
      h("nav", { "aria-label": "Main" }, menu().map(link)),
      h("form", { role: "search", onsubmit: seek }, h("input", { name: "search", type: "search", placeholder: "Search  /", "aria-label": "Search" })),
      quiet(session.caller.name, session.caller.name !== session.caller.role && ` (${session.caller.role})`),
      h("button", { type: "button", onclick: () => signIn() }, "Sign out"),
    ),
    h("div", { class: "problem", role: "alert" }, problem && notice("bad", sentence(problem))),
    h("main", { id: `${page}/${name}`, tabindex: -1 }, content ?? [...(shell.querySelector("main")?.childNodes ?? [])]),
  ]);
  document.title = `${shell.querySelector("h1")?.textContent ?? sentence(page)} · noderepo`;
}

// A page is drawn again after each commit, but never takes more than a fifth of the time.
async function keepCurrent(signal) {
  const { page, name, parameters } = place();
  const draw = Object.hasOwn(PAGES, page) ? PAGES[page] : () => [heading("Not found"), empty("There is no such page.")];
  for (let isFirst = true; !signal.aborted; isFirst = false) {
    const [began, woken] = [performance.now(), new Promise((resolve) => (wake = resolve))];
    try {
      const content = await draw(parameters, decodeURIComponent(name));
      if (signal.aborted) return;
      frame(content);
    } catch (error) {
      if (signal.aborted) return;
      if (error.status === 401) return signIn(error.message);
      const isTransient = !isFirst && !(error.status < 500);
      frame(isTransient ? null : [], isTransient ? `this is no longer current: ${error.message}` : error.message);
    }
    if (isFirst) shell.querySelector("main").focus({ preventScroll: true }), scrollTo(0, 0);
    await sleep(Math.max(300, 4 * (performance.now() - began)));
    await Promise.race([woken, sleep(LONGEST_PAUSE)]);
    while (document.hidden && !signal.aborted) await sleep(500);
  }
}

async function listen(signal) {
  while (session.readsAll && !signal.aborted) {
    try {
      for await (const _ of events({}, signal)) wake();
    } catch {
      // The page's own requests say what is wrong.
    }
    await sleep(LONGEST_PAUSE);
  }
}

function open() {
  running.abort();
  running = new AbortController();
  document.getElementById("dialog").close();
  if (session.caller) [keepCurrent, listen].forEach((task) => task(running.signal));
}

async function enter() {
  try {
    const caller = await get("/zone/v1/caller");
    if (["host", "enrol"].includes(caller.role)) return signIn("that token is for agents; use an admin's, a reader's or a tenant's");
    session.caller = caller;
    shell.replaceChildren();
    open();
  } catch (error) {
    if (!(error.status >= 500)) return signIn(error.status === 401 ? "this zone does not know that token, or it has expired" : error.message);
    shell.replaceChildren(h("main", { class: "entrance", role: "alert" }, notice("busy", sentence(error.message))));
    setTimeout(enter, 1000);
  }
}

function signIn(problem) {
  [session.token, session.caller, document.title] = [null, null, "Sign in · noderepo"];
  open();
  const submit = (event) => {
    event.preventDefault();
    session.token = event.target.elements.token.value.trim();
    enter();
  };
  const token = h("input", { name: "token", type: "password", required: true, autocomplete: "current-password" });
  shell.replaceChildren(h(
    "main",
    { class: "entrance" },
    h(
      "form",
      { class: "card", onsubmit: submit },
      h("h1", { class: "brand" }, brand()),
      problem && h("div", { role: "alert" }, notice("bad", sentence(problem))),
      h("label", {}, "Token", token),
      h("button", { class: "primary" }, "Sign in"),
      quiet("The first is in the file admin-token, in the server's data folder. This tab forgets it when it is closed."),
    ),
  ));
  token.focus();
}

addEventListener("hashchange", open);
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.closest("input, dialog")) return;
  event.preventDefault();
  shell.querySelector("[role=search] input")?.select();
});
session.token ? enter() : signIn();
