// The photo to write about: chosen, taken, dropped anywhere on the page, or pasted.
import { byId } from "./page.js";

const hint = [...byId("photo-name").childNodes];
export let photo = null;

function setPhoto(file) {
  const preview = byId("preview");
  photo = file;
  URL.revokeObjectURL(preview.src);
  preview.hidden = true; // until it has loaded: most browsers cannot show HEIC
  byId("drop-photo").hidden = !file;
  byId("photo-name").replaceChildren(...(file ? [file.name] : hint));
  if (file) preview.src = URL.createObjectURL(file);
}

function takeFile(event, { files }) {
  if (!files.length) return; // text is left to go where it was put
  event.preventDefault();
  setPhoto(files[0]);
}

for (const [button, input] of [["choose", "photo"], ["take", "camera"]]) {
  byId(button).addEventListener("click", () => byId(input).click());
  byId(input).addEventListener("change", (event) => {
    takeFile(event, event.target);
    event.target.value = ""; // so that the same file can be chosen again
  });
}
byId("preview").addEventListener("load", ({ target }) => (target.hidden = false));
byId("drop-photo").addEventListener("click", () => {
  setPhoto(null);
  byId("choose").focus();
});

addEventListener("paste", (event) => {
  // Office programs copy text together with a picture of it.
  const { types } = event.clipboardData;
  const isText = types.includes("text/plain") && types.includes("text/html");
  if (!isText) takeFile(event, event.clipboardData);
});
addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("dragging");
});
addEventListener("dragleave", () => document.body.classList.remove("dragging"));
addEventListener("drop", (event) => {
  document.body.classList.remove("dragging");
  takeFile(event, event.dataTransfer);
});
