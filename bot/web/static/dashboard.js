import { intervalMark, likedChart, poemsChart } from "./charts.js";
import { api, attempt, byId, element, percent } from "./page.js";

const TABLES = { arm: "Experiment", writer: "Writer", bundle: "Model", input: "Input", form: "Form", channel: "Chat type", theme: "Theme", day: "Day (UTC)" };
const VERDICTS = {
  too_few: "too early to say, as each arm needs more voters",
  chance: "the difference could be chance",
  a_better: "A is better, by more than chance",
  b_better: "B is better, by more than chance",
};
const count = (number) => number?.toLocaleString("en") ?? "—";
const rate = (share) => (share === null ? "—" : `${(share * 100).toFixed(1)}%`);
const points = (share) => `${share > 0 ? "+" : ""}${(share * 100).toFixed(1)}`;
const COLUMNS = {
  Poems: (row) => count(row.poems),
  Rated: (row) => percent(row.rated_share),
  Votes: (row) => count(row.votes),
  Voters: (row) => count(row.voters),
  Liked: (row) => percent(row.satisfaction),
  "95% interval": intervalMark,
  "Off topic": (row) => count(row.reasons.off_topic),
  "Reads badly": (row) => count(row.reasons.unreadable),
  Dull: (row) => count(row.reasons.dull),
  "p50 ms": (row) => count(row.latency_ms.p50),
  "p99 ms": (row) => count(row.latency_ms.p99),
  Failed: (row) => rate(row.failure_rate),
};

const tile = (name, value, detail) =>
  element("div", "", element("dt", "", name), element("dd", "", element("b", "", value), element("span", "quiet", detail)));

function totals(all) {
  const { off_topic, unreadable, dull } = all.reasons;
  return [
    tile("Satisfaction", percent(all.satisfaction), all.interval?.map(percent).join(" to ") ?? "No votes yet"),
    tile("Poems", count(all.poems), `${percent(all.rated_share)} rated`),
    tile("Votes", count(all.votes), `${count(all.voters)} voters`),
    tile("Dislikes", count(all.down), `${off_topic} off topic, ${unreadable} read badly, ${dull} dull`),
    tile("Median wait", `${count(all.latency_ms.p50)} ms`, `p90 ${count(all.latency_ms.p90)}, p99 ${count(all.latency_ms.p99)}`),
    tile("Failures", rate(all.failure_rate), `${count(all.failed)} failed, ${count(all.refused)} refused`),
  ];
}

function experiment({ name, verdict, difference, interval, p_value }) {
  const figures = interval ? ` B less A is ${points(difference)} points (${interval.map(points).join(" to ")}), p = ${p_value.toFixed(3)}.` : "";
  return element("p", "", element("b", "", name), `: ${VERDICTS[verdict]}.${figures}`);
}

function table(heading, rows) {
  const tr = (tag, cells) => element("tr", "", ...cells.map((cell) => element(tag, "", cell)));
  const body = rows.map((row) => tr("td", [row.value, ...Object.values(COLUMNS).map((cell) => cell(row))]));
  const scroll = element("div", "scroll", element("table", "", tr("th", ["", ...Object.keys(COLUMNS)]), ...body));
  scroll.tabIndex = 0;
  return element("section", "", element("h2", "", heading), scroll);
}

async function show() {
  const token = sessionStorage.getItem("token");
  byId("login").hidden = false;
  if (!token) return;
  const report = await api("stats", null, { Authorization: `Bearer ${token}` });
  byId("totals").replaceChildren(...totals(report));
  byId("experiments").replaceChildren(...report.experiments.map(experiment));
  byId("poems-chart").replaceChildren(poemsChart(report.by.day));
  byId("liked-chart").replaceChildren(likedChart(report.by.day));
  byId("tables").replaceChildren(
    ...Object.entries(TABLES).flatMap(([name, heading]) => {
      const rows = report.by[name].filter((row) => row.poems || row.failed);
      return rows.length ? [table(heading, rows)] : [];
    }),
  );
  [byId("login").hidden, byId("report").hidden] = [true, false];
}

function logIn(token) {
  if (token) sessionStorage.setItem("token", token.trim());
  history.replaceState(null, "", location.pathname); // so that a screenshot does not show it
  attempt(byId("status"), "", show);
}

byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  logIn(byId("token").value);
});
const logInByLink = () => logIn(location.hash.slice(1).replace(/%[0-7][0-9A-F]/g, decodeURIComponent));
addEventListener("hashchange", logInByLink);
logInByLink();
