// The feature flags.

import { get } from "../api.js";
import { h } from "../dom.js";
import * as p from "../parts.js";

export async function flags() {
  const { defined, flags } = await get("/zone/v1/flags");
  const condition = ({ dimension, type, values, predicate }) => `${dimension} ${predicate ?? `${type === "blacklist" ? "not " : ""}in ${values?.join(", ")}`}`;
  const rule = ({ value, conditions }) =>
    h("div", { class: "prose" }, h("code", {}, JSON.stringify(value ?? null)), conditions && p.quiet(` if ${conditions.map(condition).join(" and ")}`));
  const table = p.table([...new Set([...flags.map(({ id }) => id), ...Object.keys(defined)])], {
    Flag: (id) => h("strong", {}, id),
    Value: (id) => flags.find((flag) => flag.id === id)?.rules?.map(rule) ?? p.quiet("default"),
    Meaning: (id) => h("span", { class: "prose" }, defined[id]?.description),
  });
  return [p.heading("Flags", p.quiet("Change one with: noderepo flags set")), p.card(null, table)];
}
