import { api, attempt, byId, element } from "./page.js";

const VERDICTS = {
  regular: "合律 It keeps the rules",
  faulty: "不合律 It breaks the rules",
  "old style": "古体 Old style",
  "cannot judge": "无法判断 Cannot judge",
};

// The text and book of the report that is shown, as the form may have changed since.
export let checked = null;

function markedLine(words, tones, findings) {
  let position = 0;
  const markedChar = (char) => {
    const tone = tones[position++];
    const severities = findings.filter((found) => found.position === position).map((found) => found.severity);
    return tone ? element("ruby", severities.join(" "), char, element("rt", "", tone)) : char;
  };
  return element("p", "", ...words.map((word) => element("span", "word", ...[...word].map(markedChar))));
}

// Takes the answer of /api/check, or of /api/segment, which has only the words.
function show({ words, ok, verdict, tones = [], findings = [], parallelism = [], form, pattern, book, rhyme }, pinyin = []) {
  const scores = parallelism.length && `对仗 ${parallelism.map((score) => score.toFixed(2)).join(", ")}`;
  byId("verdict").textContent = VERDICTS[verdict] ?? "";
  byId("facts").textContent = [form, pattern, book, rhyme, scores].filter(Boolean).join(" · ");
  byId("marked").replaceChildren(
    ...words.flatMap((line, at) => [
      markedLine(line, tones[at] ?? "", findings.filter((found) => found.line === at + 1)),
      element("div", "quiet", pinyin[at] ?? ""),
    ]),
  );
  byId("findings").replaceChildren(
    ...findings.map(({ severity, kind, line, position, char, explanation }) =>
      element("li", "", element("b", severity, kind), ` ${line}.${position}「${char}」 ${explanation}`),
    ),
  );
  byId("mend").hidden = ok !== false;
  byId("mend-status").textContent = "";
  byId("report").hidden = false;
}

async function report(path, pinyin) {
  const asked = { text: byId("text").value, book: byId("book").value };
  show(await api(path, asked), pinyin);
  checked = asked;
}

export function explain({ lines, book, pinyin }) {
  byId("text").value = lines.join("\n");
  byId("book").value = book;
  return attempt(byId("check-status"), "", async () => {
    await report("check", pinyin);
    byId("report").focus();
  });
}

byId("check").addEventListener("submit", (event) => {
  event.preventDefault();
  byId("report").hidden = true;
  attempt(byId("check-status"), "", () => report(event.submitter.value));
});
