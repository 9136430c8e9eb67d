// The page at work: a choice changes the view, the view is loaded as a scene, and the scene is shown.

import { json } from "./api.js";
import { showBareCaption, showCaption } from "./caption.js";
import { showControls, showRegions } from "./controls.js";
import { find } from "./dom.js";
import { openDownloads } from "./downloads.js";
import { loadCells, loadFieldScene } from "./field-scene.js";
import { hideFinding, showFinding } from "./finding.js";
import { loadForecastScene } from "./forecast-scene.js";
import { contains } from "./geometry.js";
import { showLegend } from "./legend.js";
import { FIELD_OPACITY } from "./map-style.js";
import { CityMap } from "./map.js";
import { placeOf, revealPlace, showPlace, showReadout } from "./place.js";
import { loadRegion } from "./region.js";
import { listStations, loadHealth, measuredAbove, showStations } from "./stations.js";
import { hideStatus, showFailure, showWait } from "./status.js";
import { fieldSteps, isPlaying, pause, showTimeline } from "./timeline.js";
import { keepInAddress, numbersIn, possible } from "./view.js";
import { latestOnly, sleep } from "./waiting.js";

const NO_WEBGL = "This browser could not start WebGL, which the map needs. Turn it on, or try another browser.";
const REFRESH_MS = 60_000;
const READINGS_PATIENCE_MS = 2000;
// Past this, a field's numbers take longer to arrive than a frame lasts, so they are left out while playing.
const CELLS_WHILE_PLAYING = 10_000;

let map, regions, region, view;
// What is on the map, as {view, scene, health}. Its view lags behind `view` while the next scene is loading.
let shown = null;

export async function openPage(listed, wanted) {
  regions = listed;
  map = await CityMap.open(find("#map"), { onPick: pickOnMap, onHover: hover, onMove: remember }).catch((cause) => {
    throw new Error(NO_WEBGL, { cause });
  });
  find("#open-downloads").onclick = () => openDownloads(region, view, shown.scene);
  find("#place .close").onclick = () => choosePoint(null);
  setInterval(refresh, REFRESH_MS);
  await enter(wanted);
}

const enter = latestOnly(async (signal, wanted) => {
  pause();
  showRegions(regions, wanted.region, ({ region: name }) =>
    enter({ ...view, region: name, time: null, corridor: null, point: null, station: null, camera: null }),
  );
  try {
    region = await loadRegion(wanted.region, { signal, onWait: showWait });
  } catch (error) {
    return signal.aborted || showFailure(error);
  }
  document.body.classList.remove("no-region");
  view = possible(wanted, region);
  const [lon, lat, zoom] = numbersIn(view.camera, 3) ?? [];
  if (Math.abs(lat) <= 90) map.lookAt([lon, lat], zoom);
  else map.fit(region.bbox);
  map.drawBoundary(region.boundary);
  map.drawRoads([]);
  listStations(region, chooseStation);
  clear();
  change({});
  map.drawRoads((await json(`${region.path}/themes/roads.geojson`, {}, { signal })).features);
});

/** Resolves, once the new view is shown, to false if it could not be. */
function change(changes) {
  if ("corridor" in changes) pause();
  view = possible({ ...view, ...changes }, region);
  keepInAddress(view);
  showControls(view, region, change);
  if (!view.corridor) showTimeline(region.hasReadings ? fieldSteps(view, region) : null, change);
  return showScene(view);
}

const showScene = latestOnly(async (signal, wanted) => {
  document.body.ariaBusy = true;
  try {
    const load = wanted.corridor ? loadForecastScene : loadFieldScene;
    const scene = await load(region, wanted, { signal, onWait: showWait });
    signal.throwIfAborted();
    await map.drawData(scene.drawing, signal);
    if (!view.camera && wanted.corridor !== (shown?.view.corridor ?? null)) map.fit(scene.bounds ?? region.bbox);
    shown = { view: wanted, scene };
    hideStatus();
    hover();
    showCaption(region, wanted, scene);
    showLegend(scene.legend, wanted.corridor ? 1 : FIELD_OPACITY);
    if (scene.steps) showTimeline(scene.steps, change);
    find("#open-downloads").disabled = false;
    await Promise.all([
      showNumbers(shown, signal),
      Promise.race([showReadings(shown, signal), sleep(READINGS_PATIENCE_MS)]),
    ]);
    signal.throwIfAborted();
    return true;
  } catch (error) {
    signal.throwIfAborted();
    clear();
    if (wanted.corridor) showTimeline(null);
    const latest = {
      label: "Show the latest map",
      run: () => change({ corridor: wanted.time && wanted.corridor, time: null, layer: "mean", areas: null }),
    };
    showFailure(error, region.clock, (region.hasReadings || wanted.time) && latest);
    return false;
  } finally {
    if (!signal.aborted) document.body.ariaBusy = false;
  }
});

async function showNumbers(drawn, signal) {
  const large = region.cells > CELLS_WHILE_PLAYING;
  if (large) hideFinding();
  if (large && isPlaying()) return;
  drawn.scene.features ??= await loadCells(region, drawn.view, drawn.scene, { signal, onWait: hideFinding });
  showFacts(drawn);
}

function showFacts({ view: loaded, scene, health }) {
  if (scene.features) showFinding(loaded, scene, measuredAbove(region, loaded, health), choosePoint);
  showChosen();
}

/** The map does not wait for these, nor fail with them. */
async function showReadings(drawn, signal) {
  const { view: loaded, scene } = drawn;
  function show(health, remark) {
    drawn.health = health;
    map.drawStations(showStations(region, loaded, health, remark));
    showFacts(drawn);
  }
  if (loaded.corridor) return show(null, "");
  try {
    const onWait = () => show(null, "Fetching their readings…");
    show(await loadHealth(region, loaded, scene, { signal, onWait }), "Choose one to see its readings.");
  } catch (error) {
    if (!signal.aborted) show(null, error.message);
  }
}

/** No map is better than one of another time or layer than the pickers say. */
function clear() {
  shown = null;
  map.drawData({});
  map.drawStations(showStations(region, view, null, ""));
  showBareCaption(region);
  showLegend(null);
  hideFinding();
  showChosen();
  find("#open-downloads").disabled = true;
}

function choosePlace(place) {
  view = { ...view, ...place };
  keepInAddress(view);
  showChosen();
  revealPlace();
}

function chooseStation(station) {
  choosePlace({ station, point: null });
}

function choosePoint(position) {
  choosePlace({ station: null, point: position && pointText(position) });
}

function showChosen() {
  const place = placeOf(region, view, shown ?? {});
  map.drawChosen(place?.position, place?.isStation);
  const drawn = { region, view: { ...shown?.view, station: view.station }, scene: shown?.scene };
  showPlace(place, drawn, change);
}

function pickOnMap(position, station) {
  if (!shown) return;
  const inside = shown.scene.featureAt(position) || contains(region.boundary, position);
  if (station) chooseStation(station);
  else choosePoint(inside ? position : null);
}

function hover(position, pixel) {
  const found = position && shown && shown.scene.kind !== "node" && shown.scene.featureAt(position);
  showReadout(found, pixel, shown?.view, shown?.scene);
}

function remember(centre, zoom) {
  if (!view) return;
  view = { ...view, camera: `${pointText(centre)},${zoom.toFixed(2)}` };
  keepInAddress(view);
}

/** Follows new readings and models, and replaces a map that was out of date. */
const refresh = latestOnly(async (signal) => {
  if (!region || document.hidden || isPlaying()) return;
  const fresh = await loadRegion(region.name, { signal }).catch(() => null);
  if (fresh?.name !== region.name || (fresh.revision === region.revision && !shown?.scene.about.stale)) return;
  region = fresh;
  listStations(region, chooseStation);
  change({});
});

const pointText = (position) => position.map((degrees) => degrees.toFixed(5)).join();
