// Saying what is going on when there is no map to show.

import { Refusal, hasKey, useKey } from "./api.js";
import { find } from "./dom.js";

const TITLES = {
  0: "The server cannot be reached",
  404: "There is no map",
  422: "This map cannot be made",
  429: "The server is busy",
};
const ASK_FOR_KEY = "These maps are not public. Enter a key from whoever runs this service.";
const ABOUT_KEYS = "It is kept until you close this tab. Leave it empty to see only the public maps.";

const card = find("#status");
const [keyForm, bar, button] = ["form", "progress", "[data-action]"].map((selector) => find(selector, card));
keyForm.onsubmit = (event) => {
  event.preventDefault();
  useKey(keyForm.elements.key.value.trim());
};
find("#enter-key").onclick = () =>
  showStatus({
    title: "Enter a key",
    text: ABOUT_KEYS,
    asksForKey: true,
    action: { label: "Cancel", run: () => location.reload() },
  });

/** `progress` is a share, or 0 if it is not known. `action` is {label, run}. */
export function showStatus({ title, text, progress, action, asksForKey }) {
  // A screen reader would repeat text that is set again.
  for (const [node, words] of [
    [find("h2", card), title],
    [find("p", card), text],
  ]) {
    if (node.textContent !== words) node.textContent = words;
  }
  bar.hidden = progress === undefined;
  if (progress) bar.value = progress;
  else bar.removeAttribute("value");
  keyForm.hidden = !asksForKey;
  Object.assign(button, { hidden: !action, textContent: action?.label, onclick: action?.run });
  card.hidden = false;
  if (asksForKey) keyForm.elements.key.focus();
}

export function hideStatus() {
  card.hidden = true;
}

export function askForKey(text = ASK_FOR_KEY) {
  showStatus({ title: hasKey ? "That key does not work" : "A key is needed", text, asksForKey: true });
}

/** What `onWait` was told, in words. */
export function describeWait({ job, trouble, retryS }) {
  if (trouble) return `${trouble.message} Trying again in ${retryS} s.`;
  if (job.status === "queued") return "Waiting for a free worker.";
  return job.progress ? `${Math.round(100 * job.progress)}% done.` : "Working on it.";
}

export function showWait(wait) {
  const title = wait.job ? "Computing this map" : (TITLES[wait.trouble.status] ?? "The service is unavailable");
  showStatus({ title, text: describeWait(wait), progress: wait.job?.progress });
}

/** `clock` puts the times in the message on the region's clock. `wayOut` is the action offered when there is no map. */
export function showFailure(error, clock, wayOut) {
  if (!(error instanceof Refusal)) console.error(error);
  const text = clock ? clock.localise(error.message) : error.message;
  if ([401, 403].includes(error.status)) return askForKey(hasKey || clock ? text : ASK_FOR_KEY);
  const title = TITLES[error.status] ?? "The map could not be shown";
  const reload = { label: "Try again", run: () => location.reload() };
  showStatus({ title, text, action: error.status < 500 ? wayOut : reload });
}
