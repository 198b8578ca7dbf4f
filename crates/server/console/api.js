// Calling the server. The token goes in a header and never in a cookie, so no other site can act with it.

const TOKEN = "noderepo-token";

export const session = {
  caller: null,
  get token() {
    return sessionStorage.getItem(TOKEN);
  },
  set token(token) {
    if (token) sessionStorage.setItem(TOKEN, token);
    else sessionStorage.removeItem(TOKEN);
  },
  get isAdmin() {
    return this.caller?.role === "admin";
  },
  get readsAll() {
    return this.isAdmin || this.caller?.role === "reader";
  },
};

export const query = (parameters) => {
  const text = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)).toString();
  return text && `?${text}`;
};

// A template in which each value is one segment of a path.
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

async function send(route, parameters, options) {
  const headers = { authorization: `Bearer ${session.token}` };
  const response = await fetch(`.${route}${query(parameters)}`, { ...options, headers, cache: "no-store" });
  if (response.ok) return response;
  const { message } = await response.json().catch(() => ({ message: `the server answered ${response.status}` }));
  throw Object.assign(new Error(message), { status: response.status });
}

export const get = async (route, parameters = {}) => (await send(route, parameters, {})).json();

export const post = async (route, parameters, body) =>
  (await send(route, parameters, { method: "POST", body: body && JSON.stringify(body) })).json();

// EventSource cannot send a header, so the stream is read here.
export async function* events(parameters, signal) {
  const response = await send("/zone/v1/events", parameters, { signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", piece; !(piece = await reader.read()).done; ) {
    const lines = (rest + piece.value).split("\n");
    rest = lines.pop();
    const data = lines.filter((line) => line.startsWith("data:")).map((line) => JSON.parse(line.slice(5)));
    yield* data.filter((event) => event.revision);
  }
}
