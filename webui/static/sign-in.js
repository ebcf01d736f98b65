import { tellZone } from "./dom.js";

const { key, to } = document.body.dataset;
tellZone();
localStorage.setItem("key", key);
location.replace(to);
