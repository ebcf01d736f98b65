import "./board.js";
import "./composer.js";
import "./drafts.js";
import "./forms.js";
import "./diff.js";
import "./inbox.js";
import "./keys.js";
import "./transcript.js";
import "./widgets.js";
import { tellZone } from "./dom.js";
import { connect } from "./events.js";

document.dispatchEvent(new Event("rendered"));
tellZone();
connect();
