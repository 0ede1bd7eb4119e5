// Uploading products and orders: choose files, see a preview, load them, and perhaps undo that.
//
// The server keeps nothing between requests, so the files go with each preview and again with the load.

import { action } from "./actions.js";
import { asSentence, get, path, query, send } from "./api.js";
import { count, fill, focus, h, number, refill } from "./dom.js";
import { undoButton } from "./loads.js";
import { failure, polled } from "./states.js";
import { Choices } from "./upload-choices.js";
import { loadLabel, outcomeOf, previewOf } from "./upload-report.js";
import { LONGEST_WORK, progressOf } from "./upload-progress.js";

export { loadsTable } from "./loads.js";

const MOST_FILES = 1000;
/** The server takes 64 MiB, which leaves room for the files' names. */
const MOST_MEGABYTES = 64;
const TYPING_MS = 400;

/** `kind` is "products" or "orders". */
export function uploadForm(kind) {
  const stage = h("div.upload-stage");
  let latest;

  async function take(chosen) {
    if (!chosen.length || stage.querySelector("fieldset:disabled")) return;
    try {
      const files = await copiesOf(chosen);
      // A file that has been mended and is chosen again keeps its choices.
      const isMended = latest?.element.isConnected && namesOf(files) === namesOf(latest.files);
      latest = new Upload(kind, files, isMended ? latest.choices : await Choices.of(kind), stage);
    } catch (error) {
      fill(stage, failure(error.message));
    }
  }

  return h("div.upload", { id: `upload-${kind}` }, dropZone(kind, take), stage);
}

function dropZone(kind, take) {
  function onchange() {
    take([...input.files]);
    input.value = ""; // or the same file could not be chosen again
  }
  function ondragover(event) {
    event.preventDefault();
    zone.classList.add("over");
  }
  function ondrop(event) {
    event.preventDefault();
    zone.classList.remove("over");
    take([...event.dataTransfer.files]);
  }
  const words = `Choose files of ${kind}`;
  const input = h("input", { id: `${kind}-files`, type: "file", multiple: true, "aria-label": words, onchange });
  const zone = h(
    "label.drop-zone",
    { ondragover, ondrop, ondragleave: () => zone.classList.remove("over") },
    input,
    h("span", h("span.button", words), " or drop them here"),
    h(
      "small",
      `CSV, Excel, JSON, XML, Parquet or a zip of those. Up to ${number(MOST_FILES)} files and ${MOST_MEGABYTES} MB at a time.`,
    ),
  );
  return zone;
}

/** In order of name, as they are now. So what is loaded is what was previewed, even if a file is saved again. */
async function copiesOf(files) {
  const megabytes = files.reduce((sum, file) => sum + file.size, 0) / 1e6;
  if (files.length > MOST_FILES) {
    throw new Error(
      `That is ${number(files.length)} files, and the limit is ${number(MOST_FILES)}. Choose fewer at a time.`,
    );
  }
  if (megabytes > MOST_MEGABYTES) {
    const cure = "Choose fewer at a time, or zip them.";
    throw new Error(`That is ${number(Math.ceil(megabytes))} MB, and the limit is ${MOST_MEGABYTES} MB. ${cure}`);
  }
  async function copyOf(file) {
    const bytes = await file.arrayBuffer().catch(() => {
      throw new Error(`${file.name} cannot be read. If it is a folder, choose the files in it.`);
    });
    return new File([bytes], file.name);
  }
  return Promise.all(files.toSorted((a, b) => (a.name < b.name ? -1 : 1)).map(copyOf));
}

function namesOf(files) {
  return files.map((file) => file.name).join("/");
}

/** One set of files, from its first preview to its load. Making one shows it in `stage`. */
class Upload {
  #controls = h("fieldset.upload-choices", { oninput: (event) => this.#change(event.target) });
  #status = h("div.upload-status");
  #preview = h("div.upload-preview");
  #buttons = h("div.buttons");
  #kind;
  #stage;
  #timer;
  #changes = 0;
  #isPreviewing = false;

  constructor(kind, files, choices, stage) {
    [this.#kind, this.files, this.choices, this.#stage] = [kind, files, choices, stage];
    const title = files[0].name + (files.length > 1 ? ` and ${count(files.length - 1, "more file")}` : "");
    const heading = h("h3", title, h("small", "Nothing is stored until you load."));
    this.element = h("div.upload-work", heading, this.#controls, this.#status, this.#preview, this.#buttons);
    fill(stage, this.element);
    this.#offer();
    this.#showPreview();
  }

  #change(control) {
    this.choices.take(control);
    this.#changes++;
    this.#preview.classList.add("stale");
    this.#offer();
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#showPreview(), TYPING_MS);
  }

  /** One at a time. If the choices have changed by its end, another follows and is shown instead. */
  async #showPreview() {
    if (this.#isPreviewing || !this.element.isConnected) return;
    clearTimeout(this.#timer);
    const changes = this.#changes;
    this.#isPreviewing = true;
    const report = await this.#send("upload-previews").catch((error) => error);
    this.#isPreviewing = false;
    if (changes !== this.#changes) return this.#showPreview();
    if (report instanceof Error) {
      fill(this.#status, failure(report.message));
      return this.#offer(report.mayPass && action("Try again", () => this.#showPreview()));
    }
    // A list that someone has open would close if it were drawn again for nothing.
    const before = this.choices.drawn();
    const needsAnother = this.choices.follow(report);
    const after = this.choices.drawn();
    if (!after.isEqualNode(before) || !this.#controls.firstChild) refill(this.#controls, after);
    if (needsAnother) return this.#showPreview();
    fill(this.#status, report.problem && failure(asSentence(report.problem)));
    refill(this.#preview, previewOf(report, this.choices.settings)).classList.remove("stale");
    const label = !report.problem && loadLabel(report);
    this.#offer(label && action(label, () => this.#load(), { class: "primary" }));
  }

  #offer(button) {
    const cancel = () => focus(fill(this.#stage).parentElement.querySelector("input"));
    refill(this.#buttons, button, h("button", { type: "button", onclick: cancel }, "Cancel"));
  }

  async #load() {
    this.#controls.disabled = this.#buttons.lastChild.disabled = true;
    try {
      const report = await this.#send("uploads");
      focus(fill(this.#stage, resultOf(report)));
    } catch (error) {
      fill(this.#status, failure(error.message));
      this.#controls.disabled = this.#buttons.lastChild.disabled = false;
    }
  }

  async #send(route) {
    const body = new FormData();
    body.append("settings", JSON.stringify(this.choices.settings));
    for (const file of this.files) body.append("file", file);
    const { ticket, bar } = progressOf("Sending");
    fill(this.#status, bar);
    try {
      return await send("POST", path`admin/v1/${route}/${this.#kind}` + query({ ticket }), body, LONGEST_WORK);
    } finally {
      bar.remove();
    }
  }
}

/** It follows the list of loads, since the load can also be undone from there. */
function resultOf(report) {
  const find = async () => (await get("admin/v1/loads")).loads.find(({ id }) => id === report.load);
  const undo = (load) => load && !load.why_not_undone && h("div.buttons", undoButton(load, "Undo this load"));
  const outcome = h("div.upload-preview", outcomeOf(report));
  const state = polled(find, (load) => {
    outcome.hidden = load?.state === "undone";
    return outcome.hidden ? h("p.notice", { role: "status" }, "That load is undone.") : undo(load);
  });
  return [outcome, state];
}
