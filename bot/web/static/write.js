import { api, attempt, byId, element } from "./page.js";

const voteButtons = [byId("up"), byId("down")];
let shownId = null;

function showVote(value) {
  for (const button of voteButtons) button.ariaPressed = Number(button.value) === value;
}

async function showStats() {
  const { poems, votes, satisfaction } = await api("stats");
  const share = satisfaction === null ? "—" : `${Math.round(satisfaction * 100)}%`;
  byId("stats").textContent = `诗 Poems ${poems} · 投票 Votes ${votes} · 满意度 Satisfaction ${share}`;
}

function rewriteButton(line) {
  const button = element("button", "", String(line));
  button.ariaLabel = `改第${line}句 Rewrite line ${line}`;
  button.addEventListener("click", async () => {
    await ask(`poems/${shownId}/rewrites`, { line });
    byId("rewrites").children[line - 1].focus();
  });
  return button;
}

function showPoem(poem) {
  shownId = poem.id;
  byId("title").textContent = poem.title;
  byId("lines").replaceChildren(...poem.lines.map((line, at) => element("p", "", line + "，。"[at % 2])));
  byId("themes").textContent = poem.themes.join("、");
  byId("notes").textContent = poem.notes.map((note) => note.text).join(" ");
  byId("rewrites").replaceChildren("改一句 Rewrite line", ...poem.lines.map((_, at) => rewriteButton(at + 1)));
  showVote(0);
  byId("poem").hidden = false;
  byId("poem").scrollIntoView({ block: "nearest" });
}

function showPhoto() {
  const [file] = byId("photo").files;
  const preview = byId("preview");
  URL.revokeObjectURL(preview.src);
  preview.hidden = true; // until it has loaded: most browsers cannot show HEIC
  byId("drop-photo").hidden = !file;
  if (file) preview.src = URL.createObjectURL(file);
}

byId("preview").addEventListener("load", ({ target }) => (target.hidden = false));
byId("photo").addEventListener("change", showPhoto);
byId("drop-photo").addEventListener("click", () => {
  byId("photo").value = "";
  showPhoto();
});

async function ask(path, body) {
  if (byId("submit").disabled) return;
  byId("submit").disabled = true;
  await attempt(byId("write-status"), "推敲中… Writing…", async () => {
    const { id } = await api(path, body);
    let poem;
    do poem = await api(`poems/${id}?wait=25`);
    while (poem.status === "queued");
    if (poem.status === "failed") throw new Error(poem.error);
    showPoem(poem);
    await showStats();
  });
  byId("submit").disabled = false;
}

byId("write").addEventListener("submit", (event) => {
  event.preventDefault();
  ask("poems", new FormData(event.target));
});

for (const button of voteButtons) {
  button.addEventListener("click", () =>
    attempt(byId("write-status"), "", async () => {
      const value = button.ariaPressed === "true" ? 0 : Number(button.value);
      showVote((await api(`poems/${shownId}/votes`, { value })).value);
      await showStats();
    }),
  );
}

attempt(byId("write-status"), "", showStats);
