// The start: finds out which regions the visitor may see, and opens the page on one of them.

import { hasKey, json } from "./api.js";
import { openPage } from "./page.js";
import { askForKey, showFailure, showStatus, showWait } from "./status.js";
import { fromAddress } from "./view.js";

try {
  const regions = await json("v1/regions", {}, { onWait: showWait });
  const wanted = fromAddress();
  wanted.region ??= regions[0]?.name;
  if (wanted.region) await openPage(regions, wanted);
  else if (hasKey) showStatus({ title: "There are no regions yet", text: "Load a city with “airgrid import”." });
  else askForKey();
} catch (error) {
  showFailure(error);
}
