// Start the workbench. Each of these listens to its own controls, changes the state, and draws its part of it.
import "./health.js";
import "./key.js";
import "./editor.js";
import "./sources.js";
import "./files.js";
import "./dropping.js";
import "./log.js";
import "./verdicts.js";
import "./safe_text.js";
import "./prompt.js";
import "./flag.js";
import { restored } from "./storage.js";
import { update } from "./state.js";
import { lastView } from "./tabs.js";

update({ ...restored(), view: lastView() });
