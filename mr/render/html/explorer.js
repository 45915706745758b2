// A trace's timeline, and its flame graph and address map at the chosen moment. See results/exploration.py for the data.
"use strict";

(async () => {
  const $ = (id) => document.getElementById(id);
  const packed = Uint8Array.from(atob($("explorer").dataset.packed), (char) => char.charCodeAt(0));
  const unpacked = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  const { moments, series, marks, blocks, segments, span_bytes: span, older, frames, stacks } = await new Response(unpacked).json();

  const COLOURS = ["#4e9bd1", "#e69f00", "#3cb68f", "#cc79a7", "#e07b4a", "#9b87d4", "#8fd0f2", "#c9c34e", "#b0866b"];
  const GREY = "#9aa0a6";
  const MOST_POINTS = 800, MOST_DRAWN_BLOCKS = 2500, HEAP_ROWS = 16, LEAST_FLAME_SHARE = 0.001;
  const CONFIG = { displayModeBar: false, responsive: true, showTips: false };
  const colour = (number) => (number === series.length - 1 ? GREY : COLOURS[number]);
  // Plotly reads tags and entities in any label.
  const asText = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  const whole = (number) => number.toLocaleString("en");
  const unitFor = (size) => {
    const power = Math.min(Math.floor(Math.log2(Math.max(size, 1)) / 10), 4);
    return { name: ["B", "KiB", "MiB", "GiB", "TiB"][power], size: 1024 ** power };
  };
  const bytes = (size) => {
    const unit = unitFor(size), value = size / unit.size;
    return `${Number(value.toFixed(value >= 100 ? 0 : value >= 10 ? 1 : 2))} ${unit.name}`;
  };
  const layout = (height, more) => {
    const style = getComputedStyle(document.documentElement);
    const axis = { gridcolor: style.getPropertyValue("--rule"), zeroline: false, automargin: true, ticks: "outside" };
    return {
      height, showlegend: false, paper_bgcolor: "rgba(0,0,0,0)", plot_bgcolor: "rgba(0,0,0,0)",
      margin: { l: 0, r: 4, t: 4, b: 0 }, font: { color: style.getPropertyValue("--text"), family: "system-ui, sans-serif" },
      ...more, xaxis: { ...axis, ...more.xaxis }, yaxis: { ...axis, ...more.yaxis },
    };
  };
  const count = moments.event.length;
  let chosen = Object.values(marks)[0], range = null;

  function firstFrom(event) {
    let [low, high] = [0, count - 1];
    while (low < high) {
      const middle = (low + high) >> 1;
      moments.event[middle] < event ? (low = middle + 1) : (high = middle);
    }
    return low;
  }

  // In the range shown, the highest moment of each stretch, so that no peak is lost.
  function visibleMoments() {
    const [first, last] = range ? [Math.max(firstFrom(range[0]) - 1, 0), firstFrom(range[1])] : [0, count - 1];
    const step = Math.ceil((last - first + 1) / MOST_POINTS), shown = new Set([first]);
    for (let start = first; start <= last; start += step) {
      let best = start;
      for (let at = start; at < start + step && at <= last; at++) if (moments.live[at] > moments.live[best]) best = at;
      shown.add(best);
    }
    return [...shown.add(last)];
  }

  function drawTimeline() {
    const shown = visibleMoments(), x = shown.map((at) => moments.event[at]);
    const unit = unitFor((moments.reserved ?? moments.live).reduce((a, b) => Math.max(a, b)));
    const line = (name, levels, more) => ({
      x, y: shown.map((at) => levels[at] / unit.size), name: asText(name), customdata: shown, mode: "lines", hoverinfo: "none", ...more,
    });
    const lines = series.map(([name, levels], number) =>
      line(name, levels, { stackgroup: "live", fillcolor: colour(number), line: { width: 0, shape: "hv" } }));
    if (moments.reserved) lines.push(line("reserved", moments.reserved, { line: { color: GREY, dash: "dot", shape: "hv" } }));
    const marker = (at, color, width) => ({ type: "line", x0: moments.event[at], x1: moments.event[at], yref: "paper", y0: 0, y1: 1, line: { color, width } });
    return Plotly.react("timeline", lines, layout(340, {
      hovermode: "x",
      xaxis: { title: { text: "event" }, range: range ?? [x[0], x.at(-1) + Math.max(1, (x.at(-1) - x[0]) / 200)], tickformat: ",d" },
      yaxis: { ticksuffix: ` ${unit.name}`, fixedrange: true, rangemode: "tozero" },
      shapes: [...("failure" in marks ? [marker(marks.failure, "#d62728", 5)] : []), marker(chosen, layout(0, {}).font.color, 1.5)],
    }), CONFIG);
  }

  function drawFlame(live, missing) {
    const root = { name: "all live", bytes: 0, children: new Map(), bySeries: [] };
    const byStack = new Map();
    for (const block of live) byStack.set(blocks.stack[block], (byStack.get(blocks.stack[block]) ?? 0) + blocks.size[block]);
    const add = (names, size, number) => [null, ...names].reduce((parent, name) => {
      if (name !== null && !parent.children.has(name)) parent.children.set(name, { name, bytes: 0, children: new Map(), bySeries: [] });
      const node = name === null ? parent : parent.children.get(name);
      node.bytes += size;
      node.bySeries[number] = size;
      return node;
    }, root);
    for (const [stack, size] of byStack) add(stacks[stack][1].map((frame) => frames[frame]), size, stacks[stack][0]);
    if (missing) add(["smaller blocks, not kept in this report"], missing, series.length - 1);
    const nodes = [];
    const visit = (node, parent, depth) => {
      const id = String(nodes.push({ ...node, parent, depth }) - 1);
      for (const child of node.children.values()) if (child.bytes >= LEAST_FLAME_SHARE * root.bytes) visit(child, id, depth + 1);
    };
    visit(root, "", 1);
    const ofOneSite = (node) => Object.keys(node.bySeries).length === 1 && node.depth > 1;
    return Plotly.react("flame", [{
      type: "icicle", branchvalues: "total", tiling: { orientation: "v" }, pathbar: { visible: false }, hoverinfo: "none",
      ids: nodes.map((_, id) => String(id)), parents: nodes.map((node) => node.parent), values: nodes.map((node) => node.bytes),
      labels: nodes.map((node) => asText(node.name.replace(/^.*[\\/](?=[^\\/]*:\d+( in |$))/, ""))), textposition: "middle left", textfont: { color: "#111", size: 11 },
      customdata: nodes.map((node) => `${node.name}\n${bytes(node.bytes)}, ${(100 * node.bytes / (root.bytes || 1)).toFixed(1)}% of live`),
      marker: { colors: nodes.map((node) => (ofOneSite(node) ? colour(node.bySeries.length - 1) : "#cfd6dd")), line: { width: 0.5 } },
      leaf: { opacity: 1 },
    }], layout(12 + 24 * nodes.reduce((most, node) => Math.max(most, node.depth), 1), { uniformtext: { minsize: 10, mode: "hide" } }), CONFIG);
  }

  function describe(block) {
    const events = moments.event[chosen] - blocks.born[block];
    const seconds = moments.seconds ? `, ${Number((moments.seconds[chosen] - blocks.seconds[block]).toPrecision(3))} s` : "";
    const age = blocks.born[block] < older ? "older than the recording" : `age ${whole(events)} events${seconds} (made at event ${whole(blocks.born[block])})`;
    const stack = stacks[blocks.stack[block]][1].map((frame) => frames[frame]).reverse();
    return [`${bytes(blocks.size[block])}, ${age}`, ...stack].join("\n");
  }

  // The address space is wrapped into rows, like text.
  function drawHeap(live, event) {
    const width = 2 ** Math.ceil(Math.log2(span / HEAP_ROWS)), rows = Math.ceil(span / width), unit = unitFor(width / 2);
    const bars = (table, items, more) => {
      const bar = { type: "bar", orientation: "h", x: [], base: [], y: [], customdata: [], ...more };
      for (const item of items) {
        const end = table.offset[item] + table.size[item];
        for (let start = table.offset[item], stop; start < end; start = stop) {
          const row = Math.floor(start / width);
          stop = Math.min(end, (row + 1) * width);
          bar.y.push(row), bar.base.push((start - row * width) / unit.size), bar.x.push((stop - start) / unit.size), bar.customdata.push(item);
        }
      }
      return bar;
    };
    const held = [...segments.born.keys()].filter((at) => segments.born[at] <= event && event < segments.died[at]);
    const drawn = live.toSorted((a, b) => blocks.size[b] - blocks.size[a]).slice(0, MOST_DRAWN_BLOCKS);
    const inUse = bars(blocks, drawn, { width: 0.6, hoverinfo: "none" });
    const colours = inUse.customdata.map((block) => colour(stacks[blocks.stack[block]][0]));
    inUse.marker = { color: colours, line: { width: 0.7, color: inUse.x.map((size, at) => (size * unit.size < width / 150 ? colours[at] : "#0006")) } };
    const hidden = moments.live[chosen] - drawn.reduce((sum, block) => sum + blocks.size[block], 0);
    $("heap-note").textContent = `${held.length ? "Grey boxes are what the allocator holds from the device. " : ""}Point at a block for its size, age and stack.`
      + (hidden ? ` Only the largest ${whole(drawn.length)} blocks are drawn, so ${bytes(hidden)} of what looks free is live.` : "");
    const reserved = bars(segments, held.slice(0, MOST_DRAWN_BLOCKS), { width: 0.85, hoverinfo: "skip", marker: { color: "#8882", line: { width: 0.7, color: GREY } } });
    const ticks = [...Array(rows).keys()];
    return Plotly.react("heap", [reserved, inUse], layout(60 + 26 * rows, {
      barmode: "overlay", hovermode: "closest",
      xaxis: { title: { text: "offset in the row" }, range: [0, width / unit.size], ticksuffix: ` ${unit.name}`, showgrid: false },
      yaxis: { range: [rows - 0.5, -0.5], tickvals: ticks, ticktext: ticks.map((row) => bytes(row * width)), showgrid: false },
    }), CONFIG);
  }

  function summary(at) {
    const when = `After event ${whole(moments.event[at])}${moments.seconds ? ` (${Number(moments.seconds[at].toPrecision(4))} s)` : ""}`;
    return `${count > 1 ? when : "In the snapshot"}: ${bytes(moments.live[at])} live${moments.reserved ? ` in ${bytes(moments.reserved[at])} reserved` : ""}.`;
  }

  function choose(at) {
    $("moment").value = chosen = at;
    $("chosen").textContent = summary(at);
    $("legend").replaceChildren(...series.flatMap(([name, levels], number) => {
      if (!levels.some(Boolean)) return [];
      const item = document.createElement("li");
      item.appendChild(document.createElement("i")).style.background = colour(number);
      item.append(`${name}: ${bytes(levels[at])}`);
      return item;
    }));
    const event = moments.event[at];
    const live = [...blocks.born.keys()].filter((block) => blocks.born[block] <= event && event < blocks.died[block]);
    const missing = moments.live[at] - live.reduce((sum, block) => sum + blocks.size[block], 0);
    return Promise.all([drawTimeline(), drawFlame(live, missing), span && drawHeap(live, event)]);
  }

  $("over-time").hidden = count === 1;
  $("where").hidden = !span;
  $("moment").max = count - 1;
  $("moment").addEventListener("change", ({ target }) => choose(Number(target.value)));
  for (const [name, at] of Object.entries(marks)) {
    const button = Object.assign(document.createElement("button"), { textContent: name });
    button.addEventListener("click", () => choose(at));
    $("marks").append(button, " ");
  }
  await choose(chosen);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => choose(chosen));
  addEventListener("beforeprint", () => choose(chosen));
  $("timeline").on("plotly_click", ({ points }) => choose(points[0].customdata));
  $("timeline").on("plotly_doubleclick", () => setTimeout(() => ((range = null), drawTimeline())));
  $("timeline").on("plotly_relayout", (change) => {
    if (!("xaxis.range[0]" in change)) return;
    range = [change["xaxis.range[0]"], change["xaxis.range[1]"]];
    drawTimeline();
  });
  const atMoment = (at) => [summary(at), ...series.filter(([, levels]) => levels[at]).map(([name, levels]) => `${bytes(levels[at])}  ${name}`)].join("\n");
  for (const [id, text] of [["timeline", atMoment], ["flame", String], ["heap", describe]]) {
    $(id).on?.("plotly_hover", ({ points, event }) => showDetails(text(points[0].customdata), event?.clientY));
    $(id).on?.("plotly_unhover", () => showDetails(null));
  }
  $("explorer").dataset.ready = "";
})();
