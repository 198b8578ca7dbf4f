// Changing the zone. Each operation is shown as a dry run, and made only when that is confirmed.

import { post, session } from "./api.js";
import { h, patch } from "./dom.js";
import { empty, notice, sentence } from "./parts.js";
import { changes } from "./tables.js";

const MEANINGS = {
  retire: "The work is moved off as fast as its clusters can bear.",
  unretire: "The request to retire is withdrawn. Nodes that have been replaced stay so.",
  fail: "It is given up for lost, and replaced.",
  park: "It is taken out of use at once, kept as it is, and replaced.",
  pause: "All planned disruption stops. Nodes that fail are still replaced.",
  resume: "Planned disruption goes on.",
};

// Without a hostname it is for the whole zone. Only an admin is offered it.
export const operation = (verb, hostname) =>
  session.isAdmin && h("button", { type: "button", onclick: () => ask(verb, hostname) }, `${sentence(verb)}…`);

// An answer that comes late must not touch the dialog of a later operation.
let latest;

async function ask(verb, hostname) {
  const dialog = document.getElementById("dialog");
  const own = (latest = {});
  let [force, isPreviewed] = [false, false];
  const call = (parameters) => post(`/zone/v1/${verb}`, parameters, hostname && { hostnames: [hostname], force });

  const show = (content, button) =>
    own === latest &&
    patch(dialog, h(
      "form",
      { onsubmit: confirm },
      h("h2", { id: "dialog-title" }, `${sentence(verb)} ${hostname ?? "the zone"}`),
      h("p", {}, MEANINGS[verb]),
      h("div", { class: "preview", "aria-live": "polite" }, content),
      h("label", {}, "Reason", h("input", { name: "reason", maxlength: 1000, autocomplete: "off", autofocus: true })),
      h(
        "div",
        { class: "actions" },
        h("button", { type: "button", onclick: () => dialog.close() }, "Cancel"),
        button ?? h("button", { class: "primary", disabled: true }, sentence(verb)),
      ),
    ));

  async function preview() {
    show(empty("Trying it…"));
    try {
      const outcome = await call({ dry_run: true });
      isPreviewed = true;
      const what = outcome.changes.length ? changes(outcome.changes, 100) : empty("It would change nothing.");
      const button = h("button", { class: force ? "danger" : "primary" }, sentence(verb), force && " by force");
      show([h("h3", {}, "Dry run"), outcome.warnings.map((warning) => notice("busy", sentence(warning))), what], button);
    } catch (error) {
      refused(error);
    }
  }

  function refused(error) {
    const insist = () => ((force = true), preview());
    const mayInsist = error.status === 409 && !force;
    show(notice("bad", sentence(error.message)), mayInsist ? h("button", { type: "button", onclick: insist }, "Try with force") : null);
  }

  async function confirm(event) {
    event.preventDefault();
    // Enter submits a form that has no button for that.
    if (!isPreviewed) return;
    isPreviewed = false;
    const reason = event.target.elements.reason.value;
    show(empty("Doing it…"));
    await call({ reason }).then(() => own === latest && dialog.close(), refused);
  }

  dialog.replaceChildren();
  const previewed = preview();
  dialog.showModal();
  await previewed;
}
