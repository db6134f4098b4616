"use strict";
// What a task's trials say: which decisions matter, how the times are spread, and what the search
// gained over chance. A task's `scores` has each trial's decisions, and its time over the default's.

const total = (values) => values.reduce((sum, value) => sum + value, 0);
const mean = (values) => total(values) / values.length;

// The share of the variance of the times' logarithms that each decision explains alone, less what
// so many options would explain by luck.
function influences(timed) {
  const logs = timed.map((trial) => Math.log(trial.ms));
  const middle = mean(logs);
  const spread = total(logs.map((log) => (log - middle) ** 2));
  const fastest = timed.reduce((a, b) => (b.ms < a.ms ? b : a));
  const rows = [...fastest.decisions].map(([name, best]) => {
    const groups = new Map(timed.map((trial) => [trial.decisions.get(name), []]));
    timed.forEach((trial, i) => groups.get(trial.decisions.get(name)).push(logs[i]));
    const between = total([...groups.values()].map((own) => own.length * (mean(own) - middle) ** 2));
    const within = (spread - between) / (timed.length - groups.size);
    const share = Math.max(0, (between - (groups.size - 1) * within) / (spread + within));
    return { name, best, options: groups.size, share: share || 0 };
  });
  return rows.filter((row) => row.options > 1 && row.options < timed.length).sort((a, b) => b.share - a.share);
}

// The mean of the best of `n` that are drawn from `sorted`, in which a failure is as slow as any.
function bestByChance(sorted, n) {
  let missed = 1;
  return total(sorted.map((ms, i) => {
    const before = missed;
    missed *= Math.max(0, 1 - n / (sorted.length - i));
    return ms * (before - missed);
  }));
}

function histogram(timed) {
  const bins = 24;
  const times = timed.map((trial) => trial.ms);
  const least = Math.min(...times);
  const span = Math.log(Math.max(...times, 1.01 * least) / least);
  const counts = Array(bins).fill(0);
  for (const ms of times) counts[Math.min(bins - 1, Math.floor((bins * Math.log(ms / least)) / span))] += 1;
  const { x, y, draw } = plot("Distribution of times", [0, 6, 12, 18, 24], ticks(0, Math.max(4, ...counts)),
    (bin) => time(least * Math.exp((span * bin) / bins)));
  return draw(...counts.map((number, bin) =>
    svg("rect", { class: "bin", x: x(bin), y: y(number), width: x(1) - x(0) - 2, height: y(0) - y(number) })));
}

function againstChance(trials, timed) {
  const slowest = Math.max(...timed.map((trial) => trial.ms));
  const times = trials.map((trial) => trial.ms ?? slowest);
  const sorted = [...times].sort((a, b) => a - b);
  const counts = [...new Set(Array.from({ length: 200 }, (_, i) => Math.ceil(((i + 1) * times.length) / 200)))];
  const top = Math.max(1.01 * sorted[0], bestByChance(sorted, Math.ceil(times.length / 25)));
  const ys = ticks(0.995 * sorted[0], top);
  const { x, y, draw } = plot("The best time against trials", ticks(0, times.length), ys, count);
  const line = (kind, best) => svg("path", {
    class: kind,
    d: counts.map((n, i) => `${i ? "L" : "M"}${x(n)} ${y(Math.min(best(n), ys.at(-1)))}`).join(""),
  });
  return draw(line("default", (n) => bestByChance(sorted, n)), line("best", (n) => Math.min(...times.slice(0, n))));
}

function drawInsight(task) {
  const trials = (task?.scores ?? []).map(([decisions, score]) => ({
    decisions: new Map(decisions.split(" ").map((word) => word.split(/=(.*)/).slice(0, 2))),
    ms: score && score * task.default_ms,
  }));
  const timed = trials.filter((trial) => trial.ms);
  const columns = [
    ["Parameter", "text", (row) => row.name],
    ["Values tried", "number", (row) => row.options],
    ["In the fastest", "text", (row) => row.best],
    ["Share of the variation", "number", (row) => bar(row.share)],
  ];
  const part = (title, words, contents) => html("div", {}, html("h3", {}, title), faint(words), contents);
  section("insight", task && [task.key, trials.length, task.default_ms], () => [
    html("h2", {}, "What the trials show"),
    timed.length < 8 ? faint("This needs eight trials of one of the eight heaviest tasks.") : html("div", { class: "pair" },
      part("Distribution of times", `Of ${counted(timed.length, "trial")}, in ms.`, histogram(timed)),
      part("The search against chance", "The best time so far, in ms. Dashed: the same trials in random order.",
        againstChance(trials, timed)),
      part("Which parameters matter", "How much of the differences in time each explains alone.",
        table(columns, influences(timed)))),
  ]);
}

