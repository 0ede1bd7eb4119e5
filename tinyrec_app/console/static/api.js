// Calls to the mixer that served this page.

const READ_SECONDS = 30;
const WRITE_SECONDS = 60;
const PASSING_CODES = ["unavailable", "overloaded", "rate_limited", "internal_server_error"];

export class ApiError extends Error {
  constructor({ code, message }) {
    super(asSentence(message));
    this.code = code;
  }

  /** Whether the same call may succeed later. */
  get mayPass() {
    return PASSING_CODES.includes(this.code);
  }
}

/** The server's words, less any advice to run a command: this reader has no terminal. */
export function asSentence(message) {
  const text = message.replace(/[;.:] (?:[Ss]ee|[Rr]un) `tinyrec .*/s, "");
  return text[0].toUpperCase() + text.slice(1) + (/[.?]$/.test(text) ? "" : ".");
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

/** It gives up after `seconds`. */
export function get(route, parameters = {}, { seconds = READ_SECONDS } = {}) {
  return call(route + query(parameters), {}, seconds, "The server does not answer.");
}

/** A file or a FormData goes as it is, and anything else as JSON. It gives up after `seconds`. */
export function send(method, route, body, { seconds = WRITE_SECONDS, headers } = {}) {
  const sent = body instanceof Blob || body instanceof FormData ? body : JSON.stringify(body);
  const silence = "The server does not answer, so this may not have been done.";
  return call(route, { method, body: sent, headers }, seconds, silence);
}

/** For what a page can do without. */
export function orElse(promise, fallback) {
  return promise.catch((error) => {
    if (error instanceof ApiError) return fallback;
    throw error;
  });
}

/** Null for data that has not been loaded or built. Any other failure stays one. */
export function ifBuilt(promise) {
  return promise.catch((error) => {
    if (error.code === "not_built") return null;
    throw error;
  });
}

async function call(url, options, seconds, silence) {
  const stop = new AbortController();
  const timer = setTimeout(() => stop.abort(), 1000 * seconds);
  let response, reply;
  try {
    response = await fetch(url, { ...options, signal: stop.signal });
    reply = await response.json();
  } catch {
    throw new ApiError({ code: "unavailable", message: silence });
  } finally {
    clearTimeout(timer);
  }
  if (response.status === 401 && url !== "console/session") location.reload();
  if (!response.ok) throw new ApiError(reply.error ?? { code: "unavailable", message: silence });
  return reply;
}
