// tsc checks this against the installed package, and fails on any expected error that does not come.
import { Client, ServerClient, TinyrecError, itemKey, type Person } from "tinyrec-client";
import type { Reply, SentEvent } from "tinyrec-client/types";

export async function right(serverKey: string | undefined, visitorid: string | undefined): Promise<number | null> {
  const onLost = (events: SentEvent[], error: TinyrecError) => console.log(events.length, error.status, error.code);
  const server = new ServerClient("https://example.test", { serverKey, batching: { size: 10, onLost } });
  const page = new Client(new URL("https://example.test"), { apiKey: "public", timeout: 500 });
  const person: Person = { visitorid, userid: "17", user_token: await server.userToken("17") };
  const { slots } = await page.page({ slots: ["home", { slot: "cart", limit: 4 }], ...person });
  const reply: Reply = slots.home;
  page.trackClick(reply, reply.items[0], person);
  page.track({ type: "click", itemid: "mug", time: new Date(), ...reply.tracking });
  await page.rank({ items: reply.items.map(itemKey) }, { signal: AbortSignal.timeout(100) });
  await server.putItems([{ item: "mug", price: "4.50", brand: null }]);
  await server.report({ by: "day", from: "2021-09-01" });
  return (await server.experimentResults("test")).variants[0].lift;
}

export async function wrong(page: Client, server: ServerClient) {
  // @ts-expect-error a page has no server key
  new Client("https://example.test", { serverKey: "secret" });
  // @ts-expect-error nor can it sign
  page.userToken("17");
  // @ts-expect-error or forget
  page.forgetPerson("17");
  // @ts-expect-error no such strategy
  page.recommend({ strategy: "best" });
  // @ts-expect-error no such parameter
  page.recommend({ item: "mug" });
  // @ts-expect-error the items are missing
  page.rank({ slot: "category" });
  // @ts-expect-error no such type of event
  page.track({ type: "purchase" });
  // @ts-expect-error the item is missing
  server.putItems([{ price: 4 }]);
  // @ts-expect-error a reply may have no tracking
  (await page.recommend({})).tracking.slot;
}
