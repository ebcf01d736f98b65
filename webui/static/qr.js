// Shows a sign-in link for another device as a QR code, until the sign-ins change or the link expires.
import { api } from "./api.js";
import { $, on, toast } from "./dom.js";

let expiry;
const hide = () => $("#qr")?.toggleAttribute("hidden", true);

on("click", "[data-qr]", async (button) => {
  const link = await api("POST /api/sign-in-links", { host: button.dataset.qr }).catch((error) => toast(error.message));
  if (!link) return;
  const size = link.qr.length;
  const pen = Object.assign($("#qr canvas"), { width: size, height: size }).getContext("2d");
  link.qr.forEach((row, y) => [...row].forEach((dark, x) => {
    pen.fillStyle = dark === "1" ? "#000" : "#fff";
    pen.fillRect(x, y, 1, 1);
  }));
  $("#qr code").textContent = link.url;
  $("#qr").hidden = false;
  clearTimeout(expiry);
  expiry = setTimeout(hide, 15 * 60_000);
});

document.addEventListener("server-event", ({ detail }) => detail.type === "sign_ins" && hide());
