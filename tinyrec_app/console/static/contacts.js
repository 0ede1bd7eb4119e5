// A user's contacts, with each part of the score.

import { get } from "./api.js";
import { bar } from "./charts.js";
import { command } from "./commands.js";
import { count, h, number } from "./dom.js";
import { choice, field, viewForm } from "./forms.js";
import { offsetIn, pager } from "./pager.js";
import { link } from "./place.js";
import { empty, later } from "./states.js";
import { table } from "./tables.js";

const PAGE = 25;
const TYPES = [
  ["both", "replies and retweets"],
  ["reply", "replies"],
  ["retweet", "retweets"],
];

export function contacts(parameters) {
  const page = later(async () => {
    const busiest = await busiestUser();
    if (busiest === null) {
      const advice = "They are built from a stream of tweets, by this command on the server:";
      return empty("No contacts yet", advice, command("contacts build tweets.jsonl"));
    }
    const example = { user_id: busiest, type: "both", phrase: "the", hashtag: "news" };
    const asked = Object.keys(parameters).length ? parameters : example;
    const controls = [
      field("User id", "user_id", asked.user_id, { inputmode: "numeric" }),
      choice("By their", "type", asked.type, TYPES),
      field("Phrase", "phrase", asked.phrase),
      field("Hashtag", "hashtag", asked.hashtag),
    ];
    return viewForm("contacts", controls, (given) => ranked(Object.keys(given).length ? given : example));
  });
  return [h("p.lead", "A contact's score is interaction × shared hashtags × keywords."), page];
}

/** Null if no contacts are built. */
async function busiestUser() {
  const { generations } = await get("admin/v1/generations/contacts");
  const summary = generations.find(({ live }) => live)?.summary;
  return summary ? (summary.most_contacts?.user_id ?? "") : null;
}

async function ranked(asked) {
  const offset = offsetIn(asked);
  const { contacts } = await get("api/v1/contacts", { ...asked, offset: null });
  if (!contacts.length)
    return empty("No contacts", "Nobody has exchanged tweets of this kind with that user. Check the id.");
  const shown = contacts.slice(offset, offset + PAGE);
  const part = (contact, name, decimals, ...madeOf) => {
    const most = Math.max(...shown.map((other) => other[name]));
    const figure = h("span.measure", number(contact[name], decimals), bar(contact[name], most));
    return h(
      "div.part",
      figure,
      madeOf.map((text) => h("small", text)),
    );
  };
  const rows = shown.map((contact) => [
    who(contact, link("contacts", { ...asked, user_id: contact.user_id, offset: 0 })),
    part(contact, "score", 5),
    part(contact, "interaction_score", 3, `replies: ${contact.replies}`, `retweets: ${contact.retweets}`),
    part(contact, "hashtag_score", 3, `shared uses: ${contact.same_tag_count}`),
    part(contact, "keywords_score", 3, `phrase: ${contact.phrase_matches}`, `hashtag: ${contact.hashtag_matches}`),
  ]);
  return h(
    "section.card.contacts",
    h("h2", `User ${asked.user_id}`, h("small", count(contacts.length, "contact"))),
    rows.length > 0 && table(["Contact", "Score", "Interaction", "Hashtags", "Keywords"], rows),
    pager("contacts", asked, contacts.length, PAGE),
  );
}

function who({ user_id, screen_name, description, tweet }, href) {
  const name = h("span", h("a", { href }, screen_name || user_id), " ", h("code", user_id));
  return h("div.names", name, h("small", description), h("q", unescaped(tweet)));
}

/** Twitter escapes these three in a tweet's text. */
function unescaped(text) {
  return text.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&");
}
