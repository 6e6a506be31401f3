import { checked, explain } from "./check.js";
import { api, attempt, byId, element, percent } from "./page.js";
import { photo } from "./photo.js";

const WRITING = "推敲中… Writing…";
const WRITERS = {
  bundle: "本机的小模型所作 Written by the bot's own small model",
  llm: "大语言模型所作 Written by a large language model",
};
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

async function showService() {
  const [{ notice }, { poems, votes, satisfaction }] = await Promise.all([api("privacy"), api("stats")]);
  byId("privacy").textContent = notice;
  byId("stats").textContent = `诗 Poems ${poems} · 投票 Votes ${votes} · 满意度 Satisfaction ${percent(satisfaction)}`;
}

function markedLine(line, changes) {
  const isNew = (at) => changes.some((own) => at >= own.position && at < own.position + [...own.new].length);
  return element("p", "", ...[...line].map((char, at) => (isNew(at + 1) ? element("mark", "", char) : char)));
}

// A mended poem shows its changes, in place of a written one's themes and choices.
function showOrigin({ mended, changes, meaning, writer }) {
  for (const part of document.querySelectorAll(".written")) part.hidden = mended;
  byId("mending").hidden = !mended;
  byId("regular").hidden = changes.length > 0;
  byId("changed").hidden = !changes.length;
  byId("thumbs").hidden = mended && !changes.length;
  byId("changes").replaceChildren(...changes.map((change) => element("li", "", change.text)));
  byId("meaning").textContent = meaning;
  byId("writer").textContent = WRITERS[writer];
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
  const changesIn = (line) => poem.changes.filter((own) => poem.mended && own.line === line && own.reason !== "moved");
  byId("lines").replaceChildren(...lines.map((line, at) => markedLine(line, changesIn(at + 1))));
  byId("rewrites").replaceChildren(
    ...lines.map((_, at) => button("✎", `改第${at + 1}句 Rewrite line ${at + 1}`, { line: at + 1 })),
  );
  byId("themes").textContent = poem.themes.join("、");
  byId("notes").textContent = poem.notes.map((note) => note.text).join(" ");
  byId("choices").replaceChildren(...Object.entries(poem.choices).map(choiceRow));
  showOrigin(poem);
  showVote(0);
  byId("poem").hidden = false;
}

// The job outlives a restart of the server, so the page waits one out.
async function outcome(id, progress) {
  for (let failures = 0; ; ) {
    try {
      const poem = await api(`poems/${id}?wait=3`);
      if (poem.status !== "queued") return poem;
      progress.textContent = poem.writing ? WRITING : `排在第 ${poem.place ?? 1} 位 Number ${poem.place ?? 1} in the queue`;
    } catch (error) {
      if (error.cause < 500 || ++failures > 60) throw error;
      await new Promise((resolve) => setTimeout(resolve, 1000));
    }
  }
}

function formOf(fields, file) {
  const body = new FormData();
  for (const [name, value] of Object.entries({ ...fields, card: true })) body.set(name, value);
  if (file) body.set("photo", file);
  return body;
}

// Tells whether a poem came. `progress` is where the wait or the error is shown.
async function ask(path, body, progress = status) {
  if (byId("submit").ariaDisabled === "true") return false;
  byId("submit").ariaDisabled = byId("mend").ariaDisabled = true; // `disabled` would take the focus away
  await attempt(progress, WRITING, async () => {
    const { id } = await api(path, body);
    const poem = await outcome(id, progress);
    if (poem.status === "failed") throw new Error(poem.error);
    const card = await fetch(`/api/poems/${id}/card`);
    showPoem(poem, card.ok ? await card.blob() : null);
    shownPhoto = body instanceof FormData ? body.get("photo") : null;
    await showService();
  });
  byId("submit").ariaDisabled = byId("mend").ariaDisabled = false;
  if (progress.textContent) progress.scrollIntoView({ block: "nearest" });
  return !progress.textContent;
}

const again = (changes) => ask(`poems/${shown.id}/again`, formOf(changes, shownPhoto));

const vote = (value, reason) =>
  attempt(status, "", async () => {
    showVote((await api(`poems/${shown.id}/votes`, { value, reason })).value, reason);
    await showService();
  });

byId("write").addEventListener("submit", async (event) => {
  event.preventDefault();
  await ask("poems", formOf(Object.fromEntries(new FormData(event.target)), photo));
  status.scrollIntoView({ block: status.textContent ? "nearest" : "start" });
});
byId("mend").addEventListener("click", async () => {
  if (!(await ask("mend", { ...checked, card: true }, byId("mend-status")))) return;
  await byId("card").decode().catch(() => {}); // or its arrival would push the poem down
  byId("title").focus({ preventScroll: true });
  byId("title").scrollIntoView();
});
byId("again").addEventListener("click", () => again({ form: byId("form").value }));
byId("explain").addEventListener("click", () => explain(shown));
for (const one of voteButtons) one.addEventListener("click", () => vote(one.ariaPressed === "true" ? 0 : Number(one.value)));
for (const one of reasonButtons) one.addEventListener("click", () => vote(-1, one.value));

attempt(status, "", showService);
