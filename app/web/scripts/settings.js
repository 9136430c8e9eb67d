// What the gateway tells the page: the base map, the pollutants' names, the limit values and the palettes.

import { json } from "./api.js";

export const settings = await json("web/settings.json");
