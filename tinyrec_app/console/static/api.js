// Calls to the mixer that served this page.

export class ApiError extends Error {
  constructor({ code, message }) {
    super(message[0].toUpperCase() + message.slice(1) + (message.endsWith(".") ? "" : "."));
    this.code = code;
  }
}

/** Empty values are left out, and an array repeats its name. */
export function query(parameters) {
  const pairs = Object.entries(parameters)
    .flatMap(([name, value]) => [value].flat().map((one) => [name, one]))
    .filter(([, value]) => value);
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

/** A template tag that keeps each id within its own part of the path. */
export function path(parts, ...ids) {
  return String.raw(parts, ...ids.map(encodeURIComponent));
}

export function get(route, parameters = {}) {
  return call(route + query(parameters));
}

export function send(method, route, body) {
  return call(route, { method, body: body instanceof Blob ? body : JSON.stringify(body) });
}

/** For what a page can do without. */
export function orElse(promise, fallback) {
  return promise.catch((error) => {
    if (error instanceof ApiError) return fallback;
    throw error;
  });
}

async function call(url, options) {
  let response, reply;
  try {
    response = await fetch(url, options);
    reply = await response.json();
  } catch {
    throw new ApiError({ code: "unavailable", message: "the server does not answer. Is it running? Then reload" });
  }
  if (response.status === 401 && url !== "console/session") location.reload();
  if (!response.ok) throw new ApiError(reply.error);
  return reply;
}
