"use strict";

const byId = (id) => document.getElementById(id);
const { maps, steps, stepwise, languages } = JSON.parse(byId("data").textContent);
const MEAN = -1;
const MARKS = { "·": "a space", "∅": "a blank" };
const THUMBNAIL_PIXELS = 48;
// Labels that need no turning: a character, a small number, or characters that are read downwards.
const UPRIGHT = /^(.|\d\d|[·\p{scx=Han}\p{scx=Hira}\p{scx=Kana}\p{scx=Hang}]+)$/u;
const HINT = "Point at a cell or tap it for its weight.";
const passes = byId("passes").querySelector("select");
const kinds = [...new Set(maps.map((map) => map.kind))];
let chosen, cursor;

/** Text only ever enters the page through here, or through `textContent`. */
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const capitalised = (word) => word.charAt(0).toUpperCase() + word.slice(1);
const headName = (head) => (head === MEAN ? "mean of the heads" : `head ${head + 1}`);

/** For each head, its weights row by row. A map is unpacked when it is first shown. */
function headsOf(map) {
  if (!map.heads) {
    const bytes = atob(map.weights);
    const all = new Float32Array(bytes.length / 2).map(
      (_, at) => (bytes.charCodeAt(2 * at) + 256 * bytes.charCodeAt(2 * at + 1)) / steps,
    );
    const size = map.queries.length * map.keys.length;
    const count = all.length / size;
    map.heads = Array.from({ length: count }, (_, head) => all.subarray(head * size, (head + 1) * size));
    map.mean = map.heads[0].map((_, at) => map.heads.reduce((sum, head) => sum + head[at], 0) / count);
  }
  return map.heads;
}

function weightsOf(map, head) {
  const heads = headsOf(map);
  return head === MEAN ? map.mean : heads[head];
}

/** A weight is a pixel's opacity. Where several must share a pixel, the largest shows. */
function paint(canvas, map, head, most = Infinity) {
  const [rows, columns, weights] = [map.queries.length, map.keys.length, weightsOf(map, head)];
  const [height, width] = [Math.min(rows, most), Math.min(columns, most)];
  const ink = getComputedStyle(byId("cells")).color.match(/\d+/g).map(Number);
  const image = new ImageData(width, height);
  for (let at = 0; at < image.data.length; at += 4) image.data.set(ink, at);
  for (let row = 0; row < rows; row++) {
    const own = weights.subarray(row * columns, (row + 1) * columns);
    const top = byId("stretch").checked ? Math.max(...own) : 1;
    const first = width * Math.floor((row * height) / rows);
    own.forEach((weight, column) => {
      const opacity = 4 * (first + Math.floor((column * width) / columns)) + 3;
      image.data[opacity] = Math.max(image.data[opacity], (255 * weight) / top);
    });
  }
  Object.assign(canvas, { width, height });
  canvas.getContext("2d").putImageData(image, 0, 0);
}

function describeAxes(map) {
  if (map.kind === "encoder") return "Each row is a source token, and shows where in the source it looks.";
  const rows = stepwise
    ? "Each row is a step, named by the token that it wrote,"
    : "Each row is a slot, named by the token that it ended with,";
  const own = stepwise ? "which of the tokens before it looks at" : "which slots it looks at";
  return `${rows} and shows ${map.over === "source" ? "where in the source it looks" : own}.`;
}

function describeMarks(map) {
  const text = [...map.queries, ...map.keys].join("");
  const used = Object.entries(MARKS).filter(([mark]) => text.includes(mark));
  return used.map(([mark, meaning]) => ` “${mark}” is ${meaning}.`).join("");
}

function thumbnail(map, head) {
  const canvas = element("canvas");
  paint(canvas, map, head, THUMBNAIL_PIXELS);
  const ariaLabel = `Layer ${map.layer}, ${headName(head)}`;
  const button = element("button", { ariaLabel, onclick: () => choose(map, head) }, canvas);
  Object.assign(button.dataset, { layer: map.layer, head });
  return element("td", {}, button);
}

/** Lays out a kind's layers by heads, and keeps the chosen layer and head if it has them. */
function showKind(kind, pass = Infinity) {
  const ofKind = maps.filter((map) => map.kind === kind);
  const last = Math.max(...ofKind.map((map) => map.pass));
  const shown = Math.min(pass, last);
  passes.replaceChildren(...Array.from({ length: last }, (_, at) => element("option", {}, at + 1)));
  passes.value = shown;
  byId("passes").hidden = last === 1;
  for (const button of byId("kinds").children) button.ariaPressed = button.value === kind;

  const layers = ofKind.filter((map) => map.pass === shown);
  const columnsOf = (count) => [...(count > 1 ? [MEAN] : []), ...Array(count).keys()];
  const columns = columnsOf(Math.max(...layers.map((map) => headsOf(map).length)));
  const title = (head) => element("th", { scope: "col" }, head === MEAN ? "Mean" : `Head ${head + 1}`);
  const row = (map) => [
    element("th", { scope: "row" }, String(map.layer)),
    ...columns.filter((head) => head < map.heads.length).map((head) => thumbnail(map, head)),
  ];
  byId("overview").replaceChildren(
    element("tr", {}, element("th", {}, "Layer"), ...columns.map(title)),
    ...layers.map((map) => element("tr", {}, ...row(map))),
  );

  const map = layers.find((each) => each.layer === chosen?.map.layer) ?? layers.at(-1);
  const offered = columnsOf(map.heads.length);
  choose(map, offered.includes(chosen?.head) ? chosen.head : offered[0]);
}

function choose(map, head) {
  chosen = { map, head };
  for (const button of byId("overview").querySelectorAll("button")) {
    button.ariaPressed = +button.dataset.layer === map.layer && +button.dataset.head === head;
  }
  byId("chosen").textContent = `${capitalised(map.kind)}, layer ${map.layer}, ${headName(head)}`;
  byId("module").textContent = map.module;
  byId("axes").textContent = describeAxes(map) + describeMarks(map);
  const [source, target] = languages.map((language) => language ?? "");
  label(byId("queries"), map.queries, map.kind === "encoder" ? source : target);
  label(byId("keys"), map.keys, map.over === "source" ? source : target);
  paint(byId("cells").querySelector("canvas"), map, head);
  byId("top").textContent = byId("stretch").checked ? "the row’s largest" : "1";
  fit();
  point(null);
}

function label(axis, tokens, lang) {
  axis.lang = lang;
  axis.replaceChildren(...tokens.map((token) => element("span", { title: token }, token)));
  for (const span of axis.children) {
    span.classList.toggle("upright", UPRIGHT.test(span.title));
    span.classList.toggle("digits", /^\d+$/.test(span.title));
  }
}

/** Cells shrink to fit the frame, but no further than their labels can be read. */
function fit() {
  const { style } = byId("map");
  const room = byId("frame").clientWidth - byId("queries").offsetWidth;
  const cell = Math.max(13, Math.min(28, Math.floor(room / chosen.map.keys.length)));
  style.setProperty("--cell", `${cell}px`);
}

function point(place) {
  const { map, head } = chosen;
  const within = (at, tokens) => Math.max(0, Math.min(tokens.length - 1, at));
  cursor = place && { row: within(place.row, map.queries), column: within(place.column, map.keys) };
  for (const marked of byId("map").querySelectorAll(".marked")) marked.classList.remove("marked");
  byId("cursor").hidden = !cursor;
  byId("readout").textContent = HINT;
  if (!cursor) return;

  const { row, column } = cursor;
  byId("queries").children[row].classList.add("marked");
  byId("keys").children[column].classList.add("marked");
  byId("cursor").style.translate = `${100 * column}% ${100 * row}%`;
  const weight = weightsOf(map, head)[row * map.keys.length + column];
  byId("readout").replaceChildren(
    element("bdi", {}, map.queries[row]),
    " → ",
    element("bdi", {}, map.keys[column]),
    ": ",
    element("b", {}, weight.toFixed(3)),
  );
}

byId("cells").onpointermove = byId("cells").onpointerdown = (event) => {
  const box = byId("cells").getBoundingClientRect();
  const cell = box.width / chosen.map.keys.length;
  point({
    row: Math.floor((event.clientY - box.top) / cell),
    column: Math.floor((event.clientX - box.left) / cell),
  });
};

byId("cells").onkeydown = (event) => {
  const move = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
  if (!move) return;
  event.preventDefault();
  point(cursor ? { row: cursor.row + move[0], column: cursor.column + move[1] } : { row: 0, column: 0 });
  byId("cursor").scrollIntoView({ block: "nearest", inline: "nearest" });
};

const repaint = () => showKind(chosen.map.kind, +passes.value);
passes.onchange = byId("stretch").onchange = repaint;
matchMedia("(prefers-color-scheme: dark)").onchange = repaint;
addEventListener("resize", fit);

byId("kinds").append(
  ...kinds.map((kind) => element("button", { value: kind, onclick: () => showKind(kind) }, capitalised(kind))),
);
showKind((maps.findLast((map) => map.over === "source") ?? maps[0]).kind);
