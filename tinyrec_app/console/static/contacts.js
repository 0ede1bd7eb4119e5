// A user's contacts, with each part of the score.

import { get } from "./api.js";
import { bar, table } from "./charts.js";
import { count, h, number } from "./dom.js";
import { choice, field, form } from "./forms.js";
import { pager } from "./pager.js";
import { go, link } from "./place.js";
import { empty, later } from "./states.js";

const PAGE = 25;
const TYPES = [
  ["both", "replies and retweets"],
  ["reply", "replies"],
  ["retweet", "retweets"],
];

export function contacts(parameters) {
  const page = later(async () => {
    const user_id = parameters.user_id ?? (await busiestUser());
    if (user_id === undefined) return noContacts();
    const asked = { type: "both", phrase: "the", hashtag: "news", ...parameters, user_id };
    const controls = form(
      "Rank",
      (values) => go("contacts", values),
      field("User id", "user_id", user_id, { required: true, inputmode: "numeric" }),
      choice("By their", "type", asked.type, TYPES),
      field("Phrase", "phrase", asked.phrase, { required: true }),
      field("Hashtag", "hashtag", asked.hashtag, { required: true }),
    );
    return [h("section.card", controls), later(() => ranked(asked), noContacts)];
  });
  return [h("p.lead", "A contact's score is interaction × shared hashtags × keywords."), page];
}

function noContacts() {
  return empty(
    "No contacts yet",
    "Build them from a stream of tweets, then reload:",
    "tinyrec contacts build tweets.jsonl",
  );
}

async function busiestUser() {
  const { generations } = await get("admin/v1/generations/contacts");
  return generations.find(({ live }) => live)?.summary.most_contacts?.user_id;
}

async function ranked(asked) {
  const { contacts } = await get("api/v1/contacts", asked);
  if (!contacts.length)
    return empty("No contacts", "Nobody has exchanged tweets of this kind with that user. Check the id.");
  const offset = Number(asked.offset ?? 0);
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
    table(["Contact", "Score", "Interaction", "Hashtags", "Keywords"], rows),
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
