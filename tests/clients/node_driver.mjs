// Runs the module's clients for node_client.py. Each line of input is a command, and gets a line in reply.
import { createInterface } from "node:readline";
import { Client, ServerClient, TinyrecError, itemKey } from "../../clients/js/tinyrec-client.js";

const clients = [];
const described = ({ code, message, status, retryAfter }) => [code, message, status, retryAfter / 1000];

const commands = {
  itemKey,
  connect(url, settings) {
    const lost = [];
    settings.batching.onLost = (events, error) => lost.push([events, described(error)]);
    const client = "serverKey" in settings ? new ServerClient(url, settings) : new Client(url, settings);
    return clients.push({ client, lost }) - 1;
  },
  lost: (number) => clients[number].lost,
  call(number, method, parameters, options) {
    const { client } = clients[number];
    if (options) parameters[Math.max(client[method].length - 1, 0)] = options;
    return client[method](...parameters);
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const [command, ...parameters] = JSON.parse(line);
  try {
    console.log(JSON.stringify({ value: (await commands[command](...parameters)) ?? null }));
  } catch (error) {
    console.log(JSON.stringify(error instanceof TinyrecError ? { failed: described(error) } : { refused: error.stack }));
  }
}
