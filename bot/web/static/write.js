import { explain } from "./check.js";
import { api, attempt, byId, element, percent } from "./page.js";
import { photo } from "./photo.js";

const status = byId("write-status");
const voteButtons = [byId("up"), byId("down")];
const reasonButtons = [...byId("reasons").children];
let shown = null;
let shownPhoto = null; // the server keeps no photo, so each new card needs it again

function button(label, name, changes, pressed) {
  const made = element("button", "", label);
  made.ariaLabel = made.title = name;
  if (pressed !== undefined) made.ariaPressed = pressed;
  made.addEventListener("click", async () => {
    await again(changes);
    // The buttons are new, and a keyboard would lose its place.
    [...byId("poem").querySelectorAll("button")].find((next) => next.title === name)?.focus();
  });
  return made;
}

function choiceRow([theme, phrases]) {
  const isMain = theme === shown.themes[0];
  return element(
    "div",
    "row chips",
    button(theme, `主题 Theme ${theme}`, { theme }, shown.themes.includes(theme)),
    ...phrases.map((phrase) => button(phrase, `${theme}: ${phrase}`, { theme, phrase }, isMain && phrase === shown.phrase)),
  );
}

function showVote(value, reason) {
  for (const one of voteButtons) one.ariaPressed = Number(one.value) === value;
  for (const one of reasonButtons) one.ariaPressed = one.value === reason;
  byId("reasons").hidden = value !== -1;
}

async function showStats() {
  const { poems, votes, satisfaction } = await api("stats");
  byId("stats").textContent = `诗 Poems ${poems} · 投票 Votes ${votes} · 满意度 Satisfaction ${percent(satisfaction)}`;
}

// With no card, as when the server has no font, what is saved is the text.
function showPoem(poem, card) {
  shown = poem;
  const lines = poem.lines.map((line, at) => line + "，。"[at % 2]);
  const download = byId("download");
  URL.revokeObjectURL(download.href);
  download.href = URL.createObjectURL(card ?? new Blob([[poem.title, ...lines].join("\n")]));
  download.download = `${poem.title}.${card ? "jpg" : "txt"}`;
  byId("card").hidden = !card;
  if (card) byId("card").src = download.href;
  byId("title").textContent = poem.title;
  byId("lines").replaceChildren(...lines.map((line) => element("p", "", line)));
  byId("rewrites").replaceChildren(
    ...lines.map((_, at) => button("✎", `改第${at + 1}句 Rewrite line ${at + 1}`, { line: at + 1 })),
  );
  byId("themes").textContent = poem.themes.join("、");
  byId("notes").textContent = poem.notes.map((note) => note.text).join(" ");
  byId("choices").replaceChildren(...Object.entries(poem.choices).map(choiceRow));
  showVote(0);
  byId("poem").hidden = false;
}

// The job outlives a restart of the server, so the page waits one out.
async function outcome(id) {
  for (let failures = 0; ; ) {
    try {
      const poem = await api(`poems/${id}?wait=3`);
      if (poem.status !== "queued") return poem;
      status.textContent = `排在第 ${poem.place ?? 1} 位 Number ${poem.place ?? 1} in the queue`;
    } catch (error) {
      if (error.cause < 500 || ++failures > 60) throw error;
      await new Promise((resolve) => setTimeout(resolve, 1000));
    }
  }
}

async function ask(path, fields, file) {
  if (byId("submit").ariaDisabled === "true") return;
  byId("submit").ariaDisabled = true; // `disabled` would take the focus away
  const body = new FormData();
  for (const [name, value] of Object.entries({ ...fields, card: true })) body.set(name, value);
  if (file) body.set("photo", file);
  await attempt(status, "推敲中… Writing…", async () => {
    const { id } = await api(path, body);
    const poem = await outcome(id);
    if (poem.status === "failed") throw new Error(poem.error);
    const card = await fetch(`/api/poems/${id}/card`);
    showPoem(poem, card.ok ? await card.blob() : null);
    shownPhoto = file;
    await showStats();
  });
  byId("submit").ariaDisabled = false;
  if (status.textContent) status.scrollIntoView({ block: "nearest" });
}

const again = (changes) => ask(`poems/${shown.id}/again`, changes, shownPhoto);

const vote = (value, reason) =>
  attempt(status, "", async () => {
    showVote((await api(`poems/${shown.id}/votes`, { value, reason })).value, reason);
    await showStats();
  });

byId("write").addEventListener("submit", async (event) => {
  event.preventDefault();
  await ask("poems", Object.fromEntries(new FormData(event.target)), photo);
  status.scrollIntoView({ block: status.textContent ? "nearest" : "start" });
});
byId("again").addEventListener("click", () => again({ form: byId("form").value }));
byId("explain").addEventListener("click", () => explain(shown));
for (const one of voteButtons) one.addEventListener("click", () => vote(one.ariaPressed === "true" ? 0 : Number(one.value)));
for (const one of reasonButtons) one.addEventListener("click", () => vote(-1, one.value));

attempt(status, "", showStats);
