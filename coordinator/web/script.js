// Everything that the farm says becomes a text node. Nothing is ever parsed as HTML.

const chosen = { job: Number(location.hash.slice(1)) || null, task: null };
const shown = new Map();

function make(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.filter((child) => child !== null));
  return element;
}
const html = (tag, attributes, ...children) => make(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  make(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const faint = (text) => html("p", { class: "faint" }, text);

// Draws a section again only if its `data` changed, and keeps its scrolling and its focus.
function section(id, data, draw) {
  const element = document.getElementById(id);
  const text = JSON.stringify(data);
  if (shown.get(id) === text) return;
  shown.set(id, text);
  const { scrollTop = 0, scrollLeft = 0 } = element.querySelector(".scroll") ?? {};
  const focus = [...element.querySelectorAll("tr")].indexOf(document.activeElement);
  element.replaceChildren(...draw());
  element.hidden = false;
  element.querySelector(".scroll")?.scrollTo(scrollLeft, scrollTop);
  element.querySelectorAll("tr")[focus]?.focus({ preventScroll: true });
}

const digits = (value) => (value >= 1000 ? value.toFixed(0) : value.toPrecision(3));
const time = (ms) => (ms ? digits(ms) : "–");
const count = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const speedup = (of) => (of.best_ms ? `${(of.default_ms / of.best_ms).toFixed(2)}×` : "–");
const state = (name) => html("span", { class: name }, name.replace("_", " "));
const jobsText = (jobs) => {
  const waiting = jobs.filter((job) => job.note).length;
  return `${counted(jobs.length - waiting, "job")} running${waiting ? `, ${waiting} waiting` : ""}`;
};
const jobState = (job) => state(job.state === "running" && job.note ? "waiting" : job.state);

function duration(seconds) {
  if (seconds < 120) return `${+seconds.toPrecision(seconds < 10 ? 2 : 3)} s`;
  return seconds < 7200 ? `${+(seconds / 60).toFixed(1)} min` : `${+(seconds / 3600).toFixed(1)} h`;
}

function bar(share) {
  if (!Number.isFinite(share) || share === 0) return "–";
  const filled = html("span", {});
  filled.style.width = `${Math.min(100, 100 * share)}%`;
  return html("span", {}, `${(100 * share).toFixed(share < 0.095 ? 1 : 0)}%`, html("span", { class: "bar" }, filled));
}

// A column is [heading, class, what to show for an item].
function table(columns, items, choice) {
  const row = (item) => {
    const cells = columns.map(([, kind, show]) => html("td", { class: kind }, show(item) ?? "–"));
    if (!choice) return html("tr", {}, ...cells);
    const element = html("tr", { tabindex: 0, "aria-current": choice.isChosen(item) }, ...cells);
    element.onmousedown = () => choice.choose(item);
    element.onkeydown = (event) => event.key === "Enter" && choice.choose(item);
    return element;
  };
  const headings = columns.map(([heading, kind]) => html("th", { class: kind }, heading));
  return html("div", { class: "scroll" },
    html("table", {}, html("thead", {}, html("tr", {}, ...headings)), html("tbody", {}, ...items.map(row))));
}

function drawJobs(jobs) {
  const columns = [
    ["Job", "number", (job) => job.job],
    ["Model", "text", (job) => job.name],
    ["Owner", "", (job) => job.owner],
    ["Priority", "", (job) => job.priority],
    ["Target", "", (job) => job.target],
    ["State", "", jobState],
    ["Time", "number", (job) => duration(job.spent_seconds)],
    ["Trials", "number", (job) => count(job.trials)],
    ["Best, ms", "number", (job) => time(job.best_ms)],
    ["Speed-up", "number", speedup],
  ];
  const choice = {
    isChosen: (job) => job.job === chosen.job,
    choose: (job) => (location.hash = job.job),
  };
  section("jobs", [jobs, chosen.job], () => [
    html("h2", {}, "Jobs"),
    jobs.length ? table(columns, jobs, choice) : faint("None yet. Submit one with: tunefarm tune MODEL --farm ENDPOINT"),
  ]);
}

function drawHeadline(job) {
  const figure = (value, label) => html("div", {}, html("b", {}, value), html("span", { class: "faint" }, label));
  const budget = job.budget_seconds ? ` of ${duration(job.budget_seconds)}` : "";
  const timed = job.tasks.filter((task) => task.best_ms).length;
  section("job", job, () => [
    html("h2", {}, `Job ${job.job}: ${job.name}`),
    html("p", {}, jobState(job), job.note ? ` (${job.note})` : "",
      html("span", { class: "faint" }, ["", job.owner, job.target, job.device].filter((part, i) => part || !i).join(" · "))),
    html("div", { class: "figures" },
      figure(`${time(job.default_ms)} ms`, "with default schedules"),
      figure(`${time(job.best_ms)} ms`, timed < job.tasks.length ? `with the best, for ${timed} of ${job.tasks.length} tasks` : "with the best"),
      figure(speedup(job), "speed-up"),
      ...(job.model_best_ms ? [figure(`${time(job.model_default_ms)} → ${time(job.model_best_ms)} ms`, "the whole model")] : []),
      figure(count(job.trials), job.max_trials ? `trials of ${count(job.max_trials)}` : "trials"),
      figure(duration(job.spent_seconds), `tuning${budget}`)),
  ]);
}

// Round values from about `low` to at least `high`.
function ticks(low, high) {
  const rough = (high - low) / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.floor(low / step);
  return Array.from({ length: Math.ceil(high / step) - first + 1 }, (_, i) => +((first + i) * step).toPrecision(6));
}

// Axes with these ticks. `draw` puts marks on them, at the places that `x` and `y` give.
function plot(label, xs, ys, showX) {
  const [width, height, left, bottom, margin] = [600, 200, 76, 24, 14];
  const x = (value) => left + (value / xs.at(-1)) * (width - left - 2 * margin);
  const y = (value) => margin + ((ys.at(-1) - value) / (ys.at(-1) - ys[0])) * (height - bottom - margin);
  const across = (kind, value) => svg("line", { class: kind, x1: left, x2: x(xs.at(-1)), y1: y(value), y2: y(value) });
  const draw = (...marks) => svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label },
    ...ys.map((value) => across("grid", value)),
    ...ys.map((value) => svg("text", { x: left - 8, y: y(value) + 4, "text-anchor": "end" }, value)),
    ...xs.map((value) => svg("text", { x: x(value), y: height - 4, "text-anchor": "middle" }, showX(value))),
    ...marks);
  return { x, y, across, draw };
}

function chart(job) {
  const times = [job.default_ms, ...job.progress.map((point) => point.best_ms)];
  const xs = ticks(0, Math.max(job.spent_seconds, 0.1));
  const ys = ticks(0.995 * Math.min(...times), 1.005 * Math.max(...times));
  const { x, y, across, draw } = plot("Latency against tuning time", xs, ys, duration);
  const steps = job.progress.map((point, i) => `${i ? `H${x(point.seconds)}V` : `M${x(point.seconds)} `}${y(point.best_ms)}`);
  return draw(
    across("default", job.default_ms),
    svg("text", { x: x(xs.at(-1)), y: y(job.default_ms) - 5, "text-anchor": "end" }, "defaults"),
    svg("path", { class: "best", d: `${steps.join("")}H${x(job.spent_seconds)}` }));
}

function drawFailures(job) {
  const columns = [
    ["Count", "number", (kind) => count(kind.count)],
    ["Outcome", "", (kind) => kind.outcome.replace("_", " ")],
    ["Reason", "text", (kind) => kind.reason],
  ];
  const none = job.failures ? `${counted(job.failures, "failed trial")}, since pruned.` : "No candidate has failed.";
  section("failures", [job.reasons, none], () => [
    html("h2", {}, "Failures by reason"),
    job.reasons.length ? table(columns, job.reasons) : faint(none),
  ]);
}

function drawSchedules(task) {
  const side = (title, ms, decisions, schedule, other) => {
    const others = new Set(other.split("\n"));
    const lines = schedule.trim().split("\n").map((line) => html("div", { class: others.has(line) ? "" : "differs" }, line));
    return html("div", {}, html("h3", {}, `${title}: ${time(ms)} ms`), faint(decisions), html("pre", {}, ...lines));
  };
  section("schedules", task && [task.key, task.schedule, task.best_ms], () => task ? [
    html("h2", {}, `Schedules of ${task.summary}`),
    html("div", { class: "pair scroll" },
      side("Default", task.default_ms, task.default_decisions, task.default_schedule, task.schedule),
      side(task.schedule === task.default_schedule ? "Best, still the default" : "Winner",
        task.best_ms, task.decisions, task.schedule, task.default_schedule)),
  ] : [html("h2", {}, "Schedules"), faint("None yet.")]);
}

function drawTasks(job) {
  const stake = (task) => task.weight * task.best_ms;
  const gain = (task) => task.weight * (task.default_ms - task.best_ms);
  const rate = (task) => (task.best_ms ? task.flops / task.best_ms / 1e6 : 0);
  const tasks = [...job.tasks].sort((a, b) => stake(b) - stake(a));
  const current = tasks.find((task) => task.key === chosen.task) ?? [...tasks].sort((a, b) => gain(b) - gain(a))[0];
  const columns = [
    ["Task", "text", (task) => task.summary + (task.note ? ` (${task.note})` : "")],
    ["Key", "faint", (task) => task.key.slice(0, 8)],
    ["Share of the time", "number", (task) => bar(stake(task) / job.best_ms)],
    ["Default, ms", "number", (task) => time(task.default_ms)],
    ["Best, ms", "number", (task) => time(task.best_ms)],
    ["GFLOP/s", "number", (task) => time(rate(task))],
    [job.peak_gflops ? `Of the ${digits(job.peak_gflops)} peak` : "Of the peak", "number", (task) => bar(rate(task) / job.peak_gflops)],
    ["Trials", "number", (task) => count(task.trials)],
  ];
  const choice = {
    isChosen: (task) => task === current,
    choose: (task) => {
      chosen.task = task.key;
      drawTasks(job);
    },
  };
  section("tasks", [tasks, current?.key], () => [
    html("h2", {}, "Tasks"),
    tasks.length ? table(columns, tasks, choice) : faint("They are extracted once the job has a device."),
  ]);
  drawSchedules(current);
  drawInsight(current);
}

function drawJob(job) {
  drawHeadline(job);
  section("curve", [job.progress, job.spent_seconds], () => [
    html("h2", {}, "Latency against tuning time"),
    faint("The sum of the model's tasks, in ms."),
    job.progress.length && job.default_ms ? chart(job) : faint("The default schedules have not all been timed."),
  ]);
  drawFailures(job);
  drawTasks(job);
}

function drawWorkers(workers) {
  const columns = [
    ["Worker", "", (worker) => worker.name],
    ["Role", "", (worker) => worker.role],
    ["State", "", (worker) => state(worker.state)],
    ["Job", "number", (worker) => worker.job],
    ["Items", "number", (worker) => count(worker.items)],
    ["Device", "text", (worker) => worker.device],
    ["Target", "", (worker) => worker.target],
    ["Cores", "number", (worker) => worker.cores],
    ["Release", "", (worker) => worker.release || null],
  ];
  section("workers", workers, () => [
    html("h2", {}, "Workers"),
    workers.length ? table(columns, workers) : faint("None has joined."),
  ]);
}

async function ask(route) {
  // The address may hold a password, which fetch refuses.
  const url = new URL(`api/v1/${route}`, location.origin + location.pathname);
  const token = new URLSearchParams(location.search).get("token");
  if (token) url.searchParams.set("token", token);
  const response = await fetch(url, { signal: AbortSignal.timeout(8000) });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

async function refresh() {
  let trouble = "";
  try {
    const { workers } = await ask("workers");
    drawWorkers(workers);
    const { jobs } = await ask("jobs");
    const running = jobs.filter((job) => job.state === "running");
    const of = (role) => workers.filter((worker) => worker.role === role).length;
    document.getElementById("summary").textContent =
      [jobsText(running), counted(of("builder"), "builder"), counted(of("measure"), "measure worker")].join(" · ");
    chosen.job ??= (running.find((job) => !job.note) ?? jobs[0])?.job ?? null;
    drawJobs(jobs);
    const job = chosen.job && (await ask(`jobs/${chosen.job}`));
    if (job && job.job === chosen.job) drawJob(job);
  } catch (error) {
    trouble = `Not up to date: ${error.message}`;
  }
  document.getElementById("trouble").textContent = trouble;
}

async function keepFresh() {
  if (!document.hidden) await refresh();
  setTimeout(keepFresh, 1000);
}

const report = JSON.parse(document.getElementById("report").textContent);
if (report) {
  document.title = `tunefarm: job ${report.job}, ${report.name}`;
  document.getElementById("summary").textContent = `Submitted ${new Date(report.created_at).toLocaleString()}`;
  drawJob(report);
} else {
  onhashchange = () => {
    chosen.job = Number(location.hash.slice(1)) || null;
    refresh();
  };
  keepFresh();
}
