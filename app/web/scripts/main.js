// The start: finds out which regions the visitor may see, and opens the page on one of them.

import { fromAddress } from "./address.js";
import { Refusal, dropLinkKey, hasKey, json } from "./api.js";
import { find } from "./dom.js";
import { openPage } from "./page.js";
import { askForKey, showFailure, showStatus, showWait } from "./status.js";
import { sleep } from "./waiting.js";

const PAUSES_MS = { empty: 3000, private: 30_000 };
const CITY_COMMANDS = [
  [
    "Load a city from your files, in a terminal beside the server:",
    "airgrid import my-city stations.csv readings.csv --timezone Europe/Berlin",
  ],
  ["Or from public feeds:", 'airgrid add-city "Augsburg"'],
  ["Or stop the server, and start it with a simulated city:", "airgrid demo"],
];
const KEY_COMMAND = ["Then make a key that reads it, and enter it here:", "airgrid keys create me"];

find("#starting").remove();
try {
  const wanted = fromAddress();
  const regions = await awaitRegions(wanted);
  await openPage(regions, { ...wanted, region: wanted.region ?? regions[0].name });
} catch (error) {
  if (error instanceof Refusal && [401, 403].includes(error.status)) dropLinkKey();
  showFailure(error);
}

/** Says what is missing for as long as there is nothing to open. */
async function awaitRegions(wanted) {
  for (let wasEmpty = false; ; await sleep(wasEmpty ? PAUSES_MS.empty : PAUSES_MS.private)) {
    const regions = await json("v1/regions", {}, { onWait: showWait });
    if (regions.length) return regions;
    const { empty } = await json("web/service.json", {}, { onWait: showWait });
    if (empty) {
      const commands = hasKey ? CITY_COMMANDS : [...CITY_COMMANDS, KEY_COMMAND];
      const text = "This page will notice when there is one.";
      showStatus({ title: "This service has no city yet", text, commands, asksForKey: !hasKey });
    } else if (wasEmpty) {
      const text = "It is private, so this page needs a key.";
      showStatus({ title: "A city has arrived", text, commands: [["Make one:", KEY_COMMAND[1]]], asksForKey: true });
    } else if (wanted.region) return regions;
    else if (!hasKey) askForKey();
    wasEmpty ||= empty;
  }
}
