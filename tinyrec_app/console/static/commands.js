// A command for a terminal, as it must be typed to reach this server's data.

import { get } from "./api.js";
import { h } from "./dom.js";
import { copyable, placeholders } from "./snippets.js";
import { later } from "./states.js";

/** `words` are those after `tinyrec`, such as "contacts build tweets.jsonl". */
export function command(words) {
  return later(async () => {
    const { start, lacks_password } = await get("admin/v1/command");
    return [
      copyable(`${start} ${words}`, "the command"),
      placeholders([
        lacks_password && ["PASSWORD", "The database's password, with any / ? # or % in it percent-encoded."],
      ]),
      h(
        "p.quiet",
        "Run it on the server's computer, in any folder. It goes to the server's own folder, so give a file's whole path.",
      ),
    ];
  });
}
