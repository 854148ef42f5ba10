// Fills the dashboard from dashboard/data. Names are only ever written as text, never as HTML.
const element = (id) => document.getElementById(id);
const write = (id, text) => (element(id).textContent = text);
const count = (x) => x.toLocaleString("en");
const number = (x) => x.toLocaleString("en", { maximumSignificantDigits: Math.abs(x) < 1 ? 3 : 5 });
const signed = (x) => (x > 0 ? "+" : "") + number(x);
const percent = (x) => `${(100 * x).toFixed(1)}%`;
const atMost = (seconds) => (seconds === null ? "> 5 s" : `≤ ${number(1000 * seconds)} ms`);
const moment = (seconds) => new Date(1000 * seconds).toISOString().slice(0, 19).replace("T", " ");
let key = "";
let timer;

function fill(id, rows) {
  element(id).replaceChildren();
  for (const cells of rows) {
    const row = element(id).insertRow();
    for (const cell of cells) row.insertCell().textContent = cell;
  }
}

function warn(text) {
  write("alert", text);
  element("alert").hidden = !text;
}

function showLift(lift) {
  write("baseline", lift ? `The first choice would earn ${number(lift.baseline)}` : "");
  write("lift", lift ? signed(lift.lift) : "–");
  element("lift").className = `figure ${lift?.low > 0 ? "better" : lift?.high < 0 ? "worse" : ""}`;
  write("interval", lift
    ? `Reward per decision. 95% interval: ${signed(lift.low)} to ${signed(lift.high)}, ` +
      `from ${count(lift.rounds)} decisions. It holds however often you look.`
    : "It needs rewards that differ, and requests that list the application's own choice first.");
}

function showRewards({ series, status }) {
  const x = series.map(([time]) => moment(time));
  const traces = [
    { x, y: series.map((point) => point[1]), name: "Decisions", type: "bar", marker: { color: "#e3e8ef" } },
    { x, y: series.map((point) => point[2]), name: "Mean reward", yaxis: "y2", mode: "lines+markers",
      line: { color: "#2463c9" }, marker: { size: 4 } },
  ];
  const changes = status.versions.slice(1).filter(({ time }) => series.length && time >= series[0][0]);
  const shapes = changes.map(({ version, time }) => ({
    type: "line", x0: moment(time), x1: moment(time), yref: "paper", y0: 0, y1: 1,
    line: { color: "#8a94a3", dash: "dot", width: 1 },
    label: { text: `v${version}`, textposition: "end", textangle: 0, yanchor: "bottom" },
  }));
  const layout = {
    margin: { t: 22, r: 60, b: 45, l: 55 }, showlegend: false, hovermode: "x unified", shapes,
    uirevision: "keep the zoom", font: { family: "system-ui, sans-serif", color: "#566173" },
    xaxis: { type: "date", automargin: true, title: { text: "UTC" } },
    yaxis: { side: "right", showgrid: false, title: { text: "Decisions (bars)" } },
    yaxis2: { overlaying: "y", rangemode: "tozero", tickmode: "auto", title: { text: "Mean reward" } },
  };
  Plotly.react("rewards", traces, layout, { displayModeBar: false, responsive: true });
}

function show(data) {
  const { status, rounds } = data;
  write("summary", `${status.agent}, version ${status.version}, ${status.frozen ? "frozen" : "learning"}. ` +
    `It explores ${percent(status.explore)} and waits ${count(status.reward_wait)} s for a reward.` +
    (data.is_whole ? "" : " The figures are for the latest decisions only."));
  warn(status.storage_error ? `The database cannot be written: ${status.storage_error}`
    : status.requests_lacking_features
      ? `${count(status.requests_lacking_features)} requests lacked features that this version was trained on.`
      : "");
  write("rounds", count(rounds));
  write("waiting", `${count(status.waiting)} more are waiting for a reward`);
  write("mean", rounds ? number(data.mean_reward) : "–");
  showLift(data.lift);
  showRewards(data);

  const arms = data.arms.map(([arm, n, mean]) => [arm, percent(n / rounds), count(n), number(mean)]);
  const others = data.arms.reduce((left, [, n]) => left - n, rounds);
  fill("arms", others ? [...arms, ["All other arms", percent(others / rounds), count(others), ""]] : arms);
  for (const row of element("arms").rows) row.style.setProperty("--share", row.cells[1].textContent);
  fill("strays", [
    ["Missing: the decision got the default reward", count(data.missing)],
    ["Late: it came after the wait", count(status.late_rewards)],
    ["Repeated: the decision already had one", count(status.repeated_rewards)],
    ["Unmatched: no decision has its id", count(status.early_rewards)],
    ["Deferred decisions that were never activated", count(status.never_activated)],
  ]);
  fill("latency", data.latency.map((each) =>
    [each.route, count(each.requests), count(each.failed), atMost(each.p50), atMost(each.p99)]));
  fill("versions", status.versions.slice(-10).reverse().map((each) =>
    [`${each.version}: ${each.origin}`, `${moment(each.time)} UTC`]));
}

async function refresh() {
  clearTimeout(timer);
  const began = Date.now();
  try {
    const reply = await fetch("dashboard/data", { headers: { "Ocp-Apim-Subscription-Key": key } });
    element("login").hidden = reply.status !== 401;
    if (reply.status === 401) return warn(key && "That is not the service's key.");
    const body = await reply.json();
    if (!reply.ok) throw new Error(body.error.message);
    document.querySelector("main").hidden = false;
    show(body);
  } catch (error) {
    warn(`These figures are not current: ${error.message}`);
  }
  timer = setTimeout(refresh, Math.max(10_000, 20 * (Date.now() - began)));
}

element("login").addEventListener("submit", (event) => {
  event.preventDefault();
  key = element("key").value;
  refresh();
});
refresh();
