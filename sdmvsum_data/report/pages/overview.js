"use strict";

// Text from the dataset is only ever appended as text, never parsed as HTML.
const element = (tag, properties, ...children) => {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
};
const collator = new Intl.Collator("en", { numeric: true });
const count = (number) => number.toLocaleString("en");

// A searchable, sortable table. Only one page of rows is in the document, which keeps it quick.
function listing(id, rows, columns, pageSize) {
  const root = document.getElementById(id);
  if (!root) return;
  const [search, range, back, on] = ["input", ".range", ".back", ".on"].map((name) => root.querySelector(name));
  let texts, found = rows, start = 0;

  function draw() {
    const shown = found.slice(start, start + pageSize);
    const cells = (row) => columns.map(({ key, show, style = "" }) =>
      element("td", { className: style }, show ? show(row) : row[key]));
    root.querySelector("tbody").replaceChildren(...shown.map((row) => element("tr", {}, ...cells(row))));
    range.textContent = found.length ? `${count(start + 1)}–${count(start + shown.length)} of ${count(found.length)}` : "No match";
    back.disabled = start === 0;
    on.disabled = start + pageSize >= found.length;
  }

  function filter() {
    const searched = columns.filter((column) => column.style !== "number" && column.key !== "command");
    texts ??= new Map(rows.map((row) => [row, searched.map(({ key }) => row[key]).join(" ").toLowerCase()]));
    const words = search.value.toLowerCase().split(/\s+/);
    found = rows.filter((row) => words.every((word) => texts.get(row).includes(word)));
    start = 0;
    draw();
  }

  const headers = columns.map(({ title, key, style = "" }) => {
    const header = element("th", { className: style }, element("button", {}, title));
    header.onclick = () => {
      const sign = header.ariaSort === "ascending" ? -1 : 1;
      headers.forEach((other) => (other.ariaSort = null));
      header.ariaSort = sign > 0 ? "ascending" : "descending";
      const compare = style === "number" ? (a, b) => a - b : collator.compare;
      rows.sort((a, b) => sign * compare(a[key], b[key]));
      filter();
    };
    return header;
  });
  root.querySelector("thead").append(element("tr", {}, ...headers));
  search.oninput = filter;
  back.onclick = () => { start -= pageSize; draw(); };
  on.onclick = () => { start += pageSize; draw(); };
  draw();
}

const data = JSON.parse(document.getElementById("rows").textContent);
const videos = data.videos.map(([id, page, split, seconds, summaries, spoken, languages, excerpt, flags]) =>
  ({ id, page, split, seconds, summaries, spoken, languages, excerpt, flags }));
const flags = data.flags.map(([video, title, message, command], index) =>
  ({ id: videos[video].id, page: videos[video].page, rank: index + 1, title, message, command }));
const failures = data.failures.map(([id, stage, error, command]) => ({ id, stage, error, command }));

const link = { title: "Video", key: "id", style: "id", show: (row) => element("a", { href: `videos/${row.page}.html` }, row.id) };
const withCommand = (key) => (row) => element("div", {}, row[key],
  row.command ? element("code", { className: "command", title: "Click to copy" }, row.command) : "");

listing("videos", videos, [
  link,
  { title: "Split", key: "split" },
  { title: "Seconds", key: "seconds", style: "number", show: (row) => row.seconds.toFixed(1) },
  { title: "Summaries", key: "summaries", style: "number" },
  { title: "Spoken sentences", key: "spoken", style: "number" },
  { title: "Languages", key: "languages" },
  { title: "Flags", key: "flags", style: "number", show: (row) => row.flags ? element("span", { className: "chip warn" }, row.flags) : "" },
  { title: "First script", key: "excerpt", style: "excerpt" },
], 50);
listing("flags", flags, [
  { title: "#", key: "rank", style: "number" },
  link,
  { title: "Flag", key: "title" },
  { title: "Finding, and the command that redoes it", key: "message", show: withCommand("message") },
], 10);
listing("failures", failures, [
  { title: "Video", key: "id", style: "id" },
  { title: "Stage", key: "stage" },
  { title: "Cause", key: "error", show: withCommand("error") },
], 20);

for (const chip of document.querySelectorAll("[data-search]")) {
  chip.onclick = () => {
    const search = document.querySelector("#flags input");
    search.value = search.value === chip.dataset.search ? "" : chip.dataset.search;
    search.oninput();
  };
}
